package term

import (
	"slices"
	"syscall"

	"leaderexec/lock/lease"
	"leaderexec/signals"
)

// CommandsStatus as an Ending's Exit stands for the status of the job's command.
const CommandsStatus = -1

var (
	signalled = lease.Outcome{Reason: lease.Signalled, Result: lease.Interrupted, Exit: CommandsStatus}
	leaseLost = lease.Outcome{Reason: lease.Lost, Result: lease.Interrupted, Exit: lease.ExitInterrupted, Faulty: true}
	// unfinishedWork is for a command that exited 0, and left work that had to be stopped.
	unfinishedWork = lease.Outcome{Reason: lease.Exited, Result: lease.Failed, Exit: lease.ExitInterrupted, Faulty: true}
	// gaveUp stops the warm job of a candidate that waits no longer. The election knows why.
	gaveUp = lease.Outcome{Reason: "gave-up"}
)

// endingFacts decide the term's outcome.
type endingFacts struct {
	ending lease.Outcome
	// unlessGone replaces the ending of a command that exited by itself, if what it left behind has to be stopped.
	unlessGone lease.Outcome
	// exit is nil until the job's command has ended.
	exit *Exit
	// dismissedBy is the first signal that asked this process to finish.
	dismissedBy syscall.Signal
	// forwarded holds the statuses that the signals passed to the command would give.
	forwarded []int
	// tried is set once anything may have been started, or activated, under the Lease.
	tried bool
}

func (v *endingFacts) passedOn(sig syscall.Signal) {
	if status := signals.ExitStatus(sig); !slices.Contains(v.forwarded, status) {
		v.forwarded = append(v.forwarded, status)
	}
}

func (v *endingFacts) judgeExit(exit Exit, dismissed, lingers bool) {
	switch {
	case exit.Asked && v.ending.Reason != "":
	case dismissed:
		v.ending = signalled
	case exit.Asked:
		v.ending = leaseLost // It was killed at the deadline before we heard of that.
	default:
		// It ended by itself, whatever was about to be done to it.
		if lingers {
			v.unlessGone = v.ending
		}
		v.ending = lease.Outcome{Reason: lease.Exited, Result: lease.Failed, Exit: exit.Status, Faulty: true}
		if exit.Status == 0 {
			v.ending.Result, v.ending.Faulty = lease.Succeeded, false
		} else if slices.Contains(v.forwarded, exit.Status) {
			v.ending.Result, v.ending.Faulty = lease.Interrupted, false
		}
	}
}

func (m *Machine) cutShort() {
	if m.state != Stopping || m.unlessGone.Reason == "" {
		return
	}
	m.ending = m.unlessGone
	if m.workEnds != 0 && m.ending.Exit == CommandsStatus {
		m.ending.Exit = lease.ExitInterrupted // The command's 0 would say that the work was done.
	}
}

// LeftWorkUnfinished reports whether the command exited 0, and the work that it left is being stopped.
func (m *Machine) LeftWorkUnfinished() bool { return m.ending == unfinishedWork && m.exit.Status == 0 }

// DismissedBy returns the signal that asked this process to finish, or 0.
func (m *Machine) DismissedBy() syscall.Signal { return m.dismissedBy }

// Ending is final from Finishing on. It has no Reason if there was no term, unless a warm job has ended.
func (m *Machine) Ending() lease.Outcome {
	e := m.ending
	switch {
	case e == gaveUp:
		return lease.Outcome{Result: lease.NotRun}
	case e.Reason != "" && e.Exit != CommandsStatus:
	case m.exit != nil:
		e.Exit = m.exit.Status
	case m.jobIsUp:
		e.Exit = signals.ExitStatus(syscall.SIGKILL) // This process is about to exit, which kills the job.
	case m.dismissedBy != 0:
		e.Exit = signals.ExitStatus(m.dismissedBy)
	default:
		e.Exit = 0
	}
	if m.state == Deserted && e.Exit == 0 {
		e.Exit = lease.ExitInterrupted
	}
	if !m.tried || m.exit != nil && m.exit.Unstarted {
		e.Result = lease.NotRun
	}
	return e
}
