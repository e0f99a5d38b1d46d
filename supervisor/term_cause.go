package supervisor

import (
	"errors"
	"fmt"
	"syscall"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/signals"
)

// This file says why a term has ended, for the Lease's history.

// SetCause gives the cause for a reason that the calling step or watcher is about to return.
// It is stored on the Lease if the term ends for that reason; see [lease.Outcome].
func (t *Term) SetCause(reason lease.Reason, cause string) {
	t.onDriver(func() { t.causes[reason] = cause })
}

// explainedEnding returns the term's outcome, with its cause.
func (t *Term) explainedEnding() lease.Outcome {
	outcome := t.machine.Ending()
	switch outcome.Reason {
	case lease.Signalled:
		if sig := t.machine.StoppedBy(); sig != 0 {
			outcome.Cause = "leaderexec got " + signals.Name(sig)
		}
	case lease.Exited:
		outcome.Cause = t.exitCause()
	default:
		outcome.Cause = t.causes[outcome.Reason]
	}
	return outcome
}

// causeOfLoss is shorter than whyLost, whose errors from the store would not fit on the Lease.
func (t *Term) causeOfLoss() string {
	isOverdue := t.status.Err == nil || errors.Is(t.status.Err, election.ErrOverdue)
	if t.guard == nil || !isOverdue || t.status.RequestErr == nil {
		return t.whyLost()
	}
	const overdue = "the holder could not renew the Lease in time, because "
	switch err := t.status.RequestErr; {
	case errors.Is(err, lease.ErrDenied):
		return overdue + "it was denied permission"
	case errors.Is(err, lease.ErrRefused):
		return overdue + "the store refused its credentials or its writes"
	default:
		return overdue + "the store was unreachable or failing; " + whyNotRiddenOut(t.status.RideOut, t.plan.Election.Timing)
	}
}

// killSender says what is known about the sender of a SIGKILL.
func (t *Term) killSender() string {
	switch kills := memoryKills(); kills {
	case "":
		return "the usual sender is the out-of-memory killer"
	case t.memoryKillsAtStart:
		return "the kernel has not killed it for its memory, so look for a person or a daemon such as systemd-oomd"
	default:
		return "its cgroup ran out of memory during the term, so raise the memory limit or make the job use less"
	}
}

// exitCause returns "" if the exit status says all that is known.
func (t *Term) exitCause() string {
	exit := t.machine.CommandsExit()
	hasStatusOfKill := exit.Status == signals.ExitStatus(syscall.SIGKILL)
	switch {
	case t.machine.LeftWorkUnfinished():
		return "the command exited 0, but left unfinished work that had to be stopped"
	case exit.Unstarted:
		_, why := t.plan.Job.Program.ExplainExecError(t.features.execErrno)
		return fmt.Sprintf("the command could not be started (status %d): %v", exit.Status, why)
	case hasStatusOfKill && exit.Signalled:
		return "the command was killed by SIGKILL, which leaderexec did not send; " + t.killSender()
	case hasStatusOfKill:
		return "the command exited with status 137, as a shell does after its child has got SIGKILL; " + t.killSender()
	case exit.Signalled:
		return "the command was killed by " + signals.Name(syscall.Signal(exit.Status-128))
	default:
		return ""
	}
}

func (t *Term) whyLost() string {
	status := t.status
	switch {
	case t.guard == nil:
		return guardDied
	case status.Err != nil && !errors.Is(status.Err, election.ErrOverdue):
		return status.Err.Error()
	case status.RequestErr != nil:
		why := whyNotRiddenOut(status.RideOut, t.plan.Election.Timing)
		return fmt.Sprintf("%v: %v; %s", election.ErrOverdue, status.RequestErr, why)
	}
	return election.ErrOverdue.Error()
}

// whyNotRiddenOut says why a term did not survive an outage.
func whyNotRiddenOut(ride election.RideOutStatus, timing lease.Timing) string {
	peer := fmt.Sprintf("the peer %s at %s", ride.Weakest.Identity, ride.Weakest.Address)
	switch {
	case timing.RideOut == 0:
		return "to keep a job running through such an outage, run it with --ride-out"
	case ride.Weakest == lease.Offer{} && timing.Grows:
		return fmt.Sprintf("that has lasted longer than --ride-out auto allows, "+
			"which is as long as the job had run, up to %v", timing.RideOut)
	case ride.Weakest == lease.Offer{}:
		return fmt.Sprintf("that has lasted longer than --ride-out %v", timing.RideOut)
	case ride.Refusal != nil:
		return fmt.Sprintf("and %s gave no promise to wait: %v", peer, ride.Refusal)
	}
	return fmt.Sprintf("and no promise to wait came from %s in time", peer)
}
