package rollout

import (
	"fmt"

	"leaderexec/lock/election"
)

// UnreadyReason returns why this pod must not be Ready yet, or "" if it may be. The reason
// does not apply while the candidate's own job is serving. Call it only from the Election's goroutine.
func (r *Revision) UnreadyReason(v election.View) string {
	stored := r.read(v)
	failed := stored.failedEntry(r.id)
	switch {
	case stored.isProven(r.id):
		return ""
	case r.isSpare:
		return "this pod asks for a trial only if the holder has another --pod-template; " +
			"to have it lead, use: leaderexec step-down " + v.Name
	case failed.Checks == neverPassed:
		return fmt.Sprintf("revision %s never passed its checks, and gets no more trials; fix it, or raise "+
			"--ready-timeout if it only needs longer. To try it again, use: %s",
			r.id, r.forgetCommand(v))
	case failed.isOutOfTrials():
		return fmt.Sprintf("revision %s has failed %d trials and gets no more; fix it, or use: %s",
			r.id, failed.Failures, r.forgetCommand(v))
	case failed.Failures > 0:
		return failed.describe()
	case v.Unavailable() && v.Record.Spec.Holder != "" && holderIsExempt(v):
		return "" // This holder never yields, so waiting for a trial could stall the rollout permanently.
	default:
		return fmt.Sprintf("revision %s is not proven yet", r.id)
	}
}

func (r *Revision) forgetCommand(v election.View) string {
	return "leaderexec forget " + v.Name + " " + r.id
}
