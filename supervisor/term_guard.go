package supervisor

import (
	"fmt"
	"syscall"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/signals"
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/term"
)

// This file translates between the term's state machine and the guard process.

// ensureGuard starts a guard unless one is running.
func (t *Term) ensureGuard() error {
	if t.guard != nil {
		return nil
	}
	var err error
	t.guard, err = guard.Start(t.guardOptions)
	return err
}

// replaceGuard starts a new guard after the old one has exited for --linger detach.
// The new guard runs --on-stopped, and releases the Lease if this process is killed.
func (t *Term) replaceGuard() {
	t.guard = nil
	if err := t.ensureGuard(); err != nil {
		t.Log.Error().Msg(err.Error())
		t.machine.GuardDied()
		return
	}
	t.guard.Extend(protocol.Extend{StopAt: t.status.StopAt, KillAt: t.status.KillAt})
}

// dismissGuard tells the guard to exit, and waits until it has.
func (t *Term) dismissGuard() {
	if t.guard != nil {
		<-t.guard.Dismiss()
	}
}

// guardEvents returns nil, which blocks forever, if there is no guard.
func (t *Term) guardEvents() <-chan protocol.Event {
	if t.guard == nil {
		return nil
	}
	return t.guard.Events()
}

func (t *Term) handleGuardEvent(event protocol.Event) {
	switch event.Kind { //nolint:exhaustive // The others are only logged.
	case protocol.Started:
		t.machine.Started()
		if !event.Hook {
			t.commandStarted(event.PID)
		}
	case protocol.Activated:
		t.machine.Activated()
		t.markWorking()
	case protocol.Extended:
		t.campaign.Enforced(event.Serial)
	case protocol.Refused:
		t.startRefused(event)
	case protocol.Exited:
		t.processExited(event)
	case protocol.Empty:
		t.machine.Empty()
	case protocol.Detached:
		t.machine.Empty()
		t.replaceGuard()
	case protocol.Leftovers, protocol.Killing:
		t.machine.Leftovers()
	case protocol.Surveyed:
		t.machine.Surveyed(clock.Now(), event.Unfinished, event.Busy)
	case protocol.Overdue:
		t.machine.Overdue()
	case protocol.Survivors:
		if event.Unkillable {
			t.machine.Unkillable()
		}
	case protocol.Died:
		t.guard = nil
		t.machine.GuardDied()
	}
}

func (t *Term) commandStarted(pid int) {
	t.jobPID = pid
	close(t.features.launched)
	if !t.IsWarm() {
		t.markWorking()
	}
}

// markWorking wakes the features that wait for the job to work, such as --max-run and readiness.
func (t *Term) markWorking() {
	close(t.features.working)
	t.publisher.jobWorks()
}

// startRefused handles a program that the guard did not start: either exec failed, or, if there is
// no errno, the deadline had passed.
func (t *Term) startRefused(event protocol.Event) {
	t.features.execErrno = event.Errno
	if event.Errno == 0 {
		t.machine.TooLate()
		return
	}
	status, _ := t.plan.Job.Program.ExplainExecError(event.Errno)
	t.passExit(event, term.Exit{Status: status, Unstarted: true})
}

func (t *Term) processExited(event protocol.Event) {
	signalWouldMatter := t.machine.StoppedBy() == 0 || t.machine.WindingDown()
	if !event.Asked && signalWouldMatter {
		// A signal that is sent to every process can end the command before it reaches us.
		// The machine must hear of that signal first.
		signals.Settle()
		t.handlePendingSignals()
	}
	t.passExit(event, term.Exit{Status: event.Status, Signalled: event.Signalled, Asked: event.Asked})
}

func (t *Term) passExit(event protocol.Event, exit term.Exit) {
	if event.Hook {
		t.machine.HookExited(exit)
	} else {
		t.machine.Exited(clock.Now(), exit)
	}
}

// orderGuard sends an action to the guard, unless the guard has died.
func (t *Term) orderGuard(action term.Action) {
	if t.guard == nil {
		return
	}
	switch action.Kind { //nolint:exhaustive // The others are not for the guard.
	case term.SetDeadlines:
		t.guard.Extend(protocol.Extend{StopAt: action.StopAt, KillAt: action.KillAt, Serial: action.Counted})
	case term.StartJob:
		t.memoryKillsAtStart = memoryKills()
		t.guard.Run(t.jobCommand())
	case term.StartHook:
		t.features.execErrno = 0
		t.guard.Run(t.features.hook)
	case term.Activate:
		t.guard.Send(protocol.Activate{Line: t.plan.Job.Warm.activationLine(t.status.Held)})
	case term.ClosePipe:
		t.guard.Send(protocol.Activate{})
	case term.Forward, term.AskToStop:
		sig := t.plan.signalForJob(action.Signal)
		t.guard.Send(protocol.Signal{Number: sig, Once: action.Kind == term.AskToStop})
	case term.SignalEveryone:
		t.guard.Send(protocol.Stop{KillAt: clock.Never})
	case term.Survey:
		t.guard.Send(protocol.Survey{})
	case term.StopStraySleeps:
		t.guard.Send(protocol.StopStraySleeps{})
	case term.Detach:
		t.guard.Send(protocol.Detach{})
	case term.StopTree:
		t.guard.Stop(action.Grace)
	}
}

func (t *Term) jobCommand() protocol.Command {
	program := t.plan.Job.Program
	env := t.env
	if t.IsWarm() {
		env = t.plan.warmEnvironment()
	}
	return protocol.Command{
		Path:      program.pathToExecute(),
		Args:      program.Args,
		Dir:       program.Dir,
		Env:       env,
		Placement: t.Supervisor.signals.Placement,
	}
}

// signalForJob replaces SIGINT by the stop signal for a crontab's line. On SIGINT a shell lets its
// program finish, and then dies as if that program had been interrupted.
func (p Plan) signalForJob(sig syscall.Signal) syscall.Signal {
	if p.Job.Program.CronLine && sig == syscall.SIGINT {
		return p.Stopping.Signal
	}
	return sig
}

// activationLine returns the line that tells a warm job that it leads.
func (w *Warm) activationLine(held election.Holding) string {
	if w.Slots {
		return fmt.Sprint(held.Token, held.Slot)
	}
	return fmt.Sprint(held.Token)
}
