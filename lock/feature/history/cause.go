package history

import (
	"cmp"
	"fmt"

	"leaderexec/lock/lease"
)

// Explain returns why the term ended, as a clause. Without a stored cause, as for a term of an earlier
// release, it says what the reason means.
func (t Term) Explain() string { return cmp.Or(t.Cause, t.explainReason()) }

// Failed reports whether the term failed, as opposed to succeeding or being ended from outside.
func (t Term) Failed() bool {
	switch t.Reason {
	case lease.Exited:
		return t.Exit != 0
	case lease.OutOfTime, lease.Lost, lease.Unhealthy, lease.HookFailed, lease.Died:
		return true
	default:
		return false
	}
}

func (t Term) explainReason() string {
	switch t.Reason {
	case lease.Exited:
		return fmt.Sprintf("the command exited with status %d", t.Exit)
	case lease.Signalled:
		return "leaderexec was asked to stop"
	case lease.OutOfTime:
		return "the job was still running after --max-run"
	case lease.Lost:
		return "the holder could not keep its Lease"
	case lease.Preempted:
		return "it yielded to a higher priority or a new revision"
	case lease.StepDown:
		return "it was asked to step down" + t.StepDown.Signature()
	case lease.Unhealthy:
		return "the job failed its checks"
	case lease.HookFailed:
		return "--on-started failed"
	case lease.Died:
		if t.StepDown != (lease.About{}) {
			return "the holder stopped renewing, and was asked or forced to step down" + t.StepDown.Signature()
		}
		return "the holder stopped renewing without recording why"
	default:
		return string(t.Reason)
	}
}
