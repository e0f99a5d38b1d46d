package supervisor

import (
	"os"

	"leaderexec/lock/lease"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/term"
)

const guardDied = "the guard process died, so the job was killed"

// guardEvent is called before the machine receives the event, so it sees the state that led to it.
func (l *termLogger) guardEvent(event protocol.Event) {
	t := l.term
	switch event.Kind { //nolint:exhaustive // The others are not logged.
	case protocol.Died:
		// During a term, this is logged as the reason why leadership was lost.
		if t.IsWarm() && !t.machine.Began() {
			l.log.Error().Msg(guardDied)
		}
	case protocol.Refused:
		if !event.Hook && event.Errno != 0 {
			_, err := t.plan.Job.Program.ExplainExecError(event.Errno)
			l.log.Error().Msg(err.Error())
		}
	case protocol.Leftovers:
		// The text is empty if only stray sleep processes are left.
		if event.Text != "" {
			l.leftovers(event.Text)
		}
	case protocol.Detached:
		l.log.Info().Msg("what the command left behind keeps running, without the Lease")
	case protocol.Surveyed:
		if event.Unfinished && event.Busy && !l.loggedBusyLeftovers {
			l.loggedBusyLeftovers = true
			l.log.Info().Msgf("the command has exited, but what it left behind is busy; "+
				"waiting for that, for %v at most", maxFinishTime)
		}
	case protocol.Empty:
		// The exit status stays COMMAND's, so without this message a daemon's crash would go unnoticed.
		lingersOnRequest := t.machine.State() == term.Lingering && t.plan.Leftovers.Linger != nil
		if lingersOnRequest && event.Status != 0 {
			l.log.Error().Msgf("the last process that the command left behind ended with status %d", event.Status)
		}
	case protocol.Killing:
		l.log.Error().Msgf("the grace period is over; killing what is still running: %s", event.Text)
	case protocol.Survivors:
		l.survivors(event)
	case protocol.Failure:
		l.log.Error().Msg(event.Text)
	}
}

// survivors reports processes that are still alive after SIGKILL.
func (l *termLogger) survivors(event protocol.Event) {
	next := "Waiting until it has exited"
	if os.Getpid() == 1 && event.Unkillable {
		next = "Exiting, which ends the container; the Lease will expire"
	} else if l.term.machine.Began() {
		next = "The Lease stays held until it has exited"
	}
	l.log.Error().Msgf("%s. %s", event.Text, next)
}

// leftovers reports that the named processes are being stopped.
func (l *termLogger) leftovers(names string) {
	t := l.term
	if t.machine.State() == term.Finishing {
		l.log.Error().Msgf("stopping what --on-stopped left behind: %s; have it wait for them", names)
		return
	}
	ending := t.machine.Ending()
	cronLineWasStopped := t.plan.Job.Program.CronLine && ending.Reason != lease.Exited
	if t.plan.Leftovers.Linger != nil || cronLineWasStopped {
		l.log.Info().Msgf("stopping what was left behind: %s", names) // This is expected.
		return
	}
	advice := leftoverAdvice(t.plan.Leftovers, ending, t.machine.LeftWorkUnfinished())
	l.log.Error().Msgf("stopping what was left behind: %s; %s", names, advice)
}

// leftoverAdvice says how to avoid having leftovers stopped.
func leftoverAdvice(policy LeftoverPolicy, ending lease.Outcome, workUnfinished bool) string {
	useLinger := "use --linger forever to hold the Lease until it exits"
	if policy.CanDetach {
		useLinger = "use --linger detach to leave it running without the Lease, " +
			"or --linger forever to hold the Lease until it exits"
	}
	exitedByItself := ending.Reason == lease.Exited
	switch {
	case workUnfinished:
		return "its work may be unfinished, so the run has failed. " +
			"Have the command wait for it or end it, or " + useLinger
	case exitedByItself && ending.Exit != 0:
		return "--linger D gives it longer, but --linger detach applies only when the command exits 0"
	case policy.Detach:
		return "--linger detach applies only when the command exits 0 on its own"
	case exitedByItself:
		return useLinger
	}
	return "have the command pass the signal on and wait, or start them with exec"
}
