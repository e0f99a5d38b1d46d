package supervisor

import (
	"os"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/signals"
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/term"
)

// A Term drives the rules of one term: it passes them what happens, and does what
// they say. One goroutine, in drive, owns all of it. Features run on others, and
// use the methods in steps.go.
type Term struct {
	Log  zerolog.Logger
	Plan *Plan

	machine  *term.Machine
	reporter reporter
	Env      []string
	jobPID   int

	campaign     *lock.Campaign
	status       election.Status
	leaseChanged <-chan struct{}

	guardOptions guard.Options
	guard        *guard.Guard // Nil once it has died.

	steps
	result Result
}

func (p *Plan) newTerm(campaign *lock.Campaign, options guard.Options) *Term {
	return &Term{
		Log: p.Log, Plan: p, campaign: campaign, guardOptions: options, steps: newSteps(),
		machine: term.New(term.Config{
			Before: len(p.Before), After: 1 + len(p.After), Init: os.Getpid() == 1, Warm: p.Warm != nil,
			Grace: p.Grace, YieldGrace: p.YieldGrace, KillAfter: p.KillAfter, StoppingHook: p.OnStopping != nil, StopDelay: p.StopDelay,
			Linger: p.lingerAfter, FinishWork: p.timeToFinishWork(), StopStraySleeps: p.Linger == nil, Detach: p.Detach,
		}),
	}
}

// drive returns when nothing of the term is running, or when it is deserted. If
// there is no guard to be had, nothing has been started.
func (t *Term) drive() error {
	defer close(t.over)
	// The guard starts while the first request is on its way, not when the Lease comes free.
	if err := t.ensureGuard(); err != nil {
		return err
	}
	if t.guardOptions.Warm {
		t.Plan.Signals.Complete()
		t.takeSignals()
	}
	if err := t.readLease(); err != nil {
		return err
	}
	timer := time.NewTimer(Forever)
	defer timer.Stop()
	for {
		now := clock.Now()
		actions, wakeAt := t.machine.Actions(now)
		for _, action := range actions {
			t.act(action)
			t.reporter.action(t, action)
		}
		if t.machine.State() >= term.Over {
			return nil
		}
		timer.Reset(wakeAt.Sub(now))
		var events <-chan protocol.Event
		if t.guard != nil {
			events = t.guard.Events()
		}
		select {
		case event := <-events:
			t.reporter.guardEvent(t, event)
			t.onGuard(event)
		case <-t.leaseChanged:
			if err := t.readLease(); err != nil {
				return err
			}
		case sig := <-t.Plan.Signals.C:
			t.onSignal(sig.(syscall.Signal))
		case call := <-t.calls:
			call()
		case <-timer.C:
		}
	}
}

func (t *Term) ensureGuard() (err error) {
	if t.guard == nil {
		t.guard, err = guard.Start(t.guardOptions)
	}
	return err
}

// replaceGuard follows a guard's exit for --linger detach. The new one runs --on-stopped, and releases if this process is killed.
func (t *Term) replaceGuard() {
	t.guard = nil
	if err := t.ensureGuard(); err != nil {
		t.Log.Error().Msg(err.Error())
		t.machine.GuardDied()
		return
	}
	t.guard.Extend(protocol.Extend{StopAt: t.status.StopAt, KillAt: t.status.KillAt})
}

// readLease fails only while standing by, if a guard that has died cannot be replaced.
func (t *Term) readLease() error {
	t.status, t.leaseChanged = t.campaign.Status()
	if t.machine.State() == term.StandingBy && t.status.Phase != election.Waiting {
		t.takeSignals() // One that has arrived by now keeps the job from starting.
		if err := t.ensureGuard(); err != nil {
			return err
		}
	}
	t.machine.LeaseChanged(t.status.Phase, t.status.StopAt, t.status.KillAt, t.status.Ride.Counted)
	t.reporter.leaseChanged(t)
	return nil
}

func (t *Term) onGuard(event protocol.Event) {
	switch event.Kind { //nolint:exhaustive // The rules need not hear of the others.
	case protocol.Started:
		t.machine.Started()
		if !event.Hook {
			t.jobPID = event.PID
			close(t.launched)
		}
	case protocol.Extended:
		t.campaign.Enforced(event.Serial)
	case protocol.Activated:
		t.machine.Activated()
	case protocol.Refused:
		t.refusal = event.Errno
		if event.Errno == 0 {
			t.machine.TooLate()
		} else {
			status, _ := t.Plan.Job.CannotRun(event.Errno)
			t.exited(event, term.Exit{Status: status, Unstarted: true})
		}
	case protocol.Exited:
		if !event.Asked && (t.machine.DismissedBy() == 0 || t.machine.WindingDown()) {
			// A signal to every process can end the command before it reaches us.
			signals.Settle()
			t.takeSignals()
		}
		t.exited(event, term.Exit{Status: event.Status, Signalled: event.Signalled, Asked: event.Asked})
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

func (t *Term) exited(event protocol.Event, exit term.Exit) {
	if event.Hook {
		t.machine.HookExited(exit)
	} else {
		t.machine.Exited(clock.Now(), exit)
	}
}

func (t *Term) act(action term.Action) {
	switch action.Kind {
	case term.RunBefore, term.RunAfter:
		t.runStep(action)
	case term.EndHook:
		t.hookEnded <- HookResult{action.Hook, t.refusal}
	case term.StartStoppingHook:
		t.startStoppingHook()
	case term.KillStoppingHook:
		t.killStoppingHook()
	case term.WindingDown:
		t.beginDraining()
	case term.Release:
		t.campaign.Leave(t.result.Outcome())
	case term.Entered:
		t.onEntered(action.State)
	default:
		if t.guard != nil {
			t.order(action)
		}
	}
}

func (t *Term) order(action term.Action) {
	switch action.Kind { //nolint:exhaustive // The others are not for the guard.
	case term.SetDeadlines:
		t.guard.Extend(protocol.Extend{StopAt: action.StopAt, KillAt: action.KillAt, Serial: action.Counted})
	case term.StartJob:
		t.guard.Run(protocol.Command{Path: t.Plan.Job.pathNow(), Args: t.Plan.Job.Args, Dir: t.Plan.Job.Dir, Env: t.jobEnvironment(), Placement: t.Plan.Signals.Placement})
	case term.StartHook:
		t.refusal = 0
		t.guard.Run(t.hook)
	case term.Activate:
		t.guard.Send(protocol.Activate{Line: t.Plan.Warm.line(t.status.Held)})
	case term.ClosePipe:
		t.guard.Send(protocol.Activate{})
	case term.Forward, term.AskToStop:
		if t.Plan.Job.CronLine && action.Signal == syscall.SIGINT && t.Plan.StopSignal != syscall.SIGINT {
			action.Signal = t.Plan.StopSignal // On INT a shell lets its program finish, and then dies as if that had been cut short.
		}
		t.guard.Send(protocol.Signal{Number: action.Signal, Once: action.Kind == term.AskToStop})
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

func (t *Term) onEntered(state term.State) {
	switch state { //nolint:exhaustive // The others need nothing.
	case term.Preparing:
		t.Plan.Signals.Complete()
		t.Env = t.Plan.environment(t.status.Held)
		t.watch(t.Plan.During)
	case term.Draining:
		t.beginDraining()
	case term.Finishing, term.Deserted:
		ending := t.machine.Ending()
		t.result = Result{Reason: ending.Reason, Exit: ending.Exit, Run: ending.Result, Faulty: ending.Faulty, deserted: state == term.Deserted}
		if state == term.Finishing {
			t.ended = t.result
		}
	}
}
