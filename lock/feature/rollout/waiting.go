package rollout

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/hold"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// trialHeadStart is how long a free Lease is left to the revision that asked for it. That
// revision's standby may not have a place in the queue.
const trialHeadStart = 500 * time.Millisecond

// Waiting implements [election.Feature]. A standby is in one of three situations:
//
//   - It is proven or spare. It waits like any other standby, and lets a requested trial go first.
//   - Its revision has failed, and may not ask for another trial now. It is a last resort.
//   - Otherwise it goes to the front of the queue, and asks the holder to yield if it may.
func (r *Revision) Waiting(v election.View) election.Advice {
	stored := r.read(v)
	holder := stored.currentTerm(v.Term, v.TermIsCurrent)
	r.updateSpare(holder)
	requester := yield.RequestTo(v.Term, v.Record.Annotations).Revision

	if stored.isProven(r.id) || r.isSpare {
		if requester != "" && !stored.isProven(requester) {
			return election.Advice{NotBefore: v.LaterTurnsFrom().Add(trialHeadStart)}
		}
		return election.Advice{}
	}

	mayAsk := r.mayAskToYield(v, holder)
	failed := stored.failedEntry(r.id)
	if failed.Failures > 0 && requester != r.id {
		// A failed revision goes first only after it has asked the holder, and not merely because
		// its penalty is over. Otherwise a wrong clock could give it two trials in a row.
		askAt := nextRequestAt(v, failed)
		if v.Now.Mono < askAt || !mayAsk {
			return lastResort(failed, askAt)
		}
	}

	advice := election.Advice{Eligibility: election.Eligibility{Trial: true}}
	_, alreadyAsked := yield.Pending(v)
	if mayAsk && !alreadyAsked {
		advice.Preempt = yield.Ask(v, yield.Request{Reason: lease.Preempted, Revision: r.id})
	}
	return advice
}

// updateSpare applies only with --pod-template, where each pod is a revision of its own. Kubernetes
// may add a pod from the old template during a rollout, and a trial of it would gain nothing. So a
// pod is spare if the holder has the same template. It is also spare if the holder has no template:
// the workload has then moved to an ordinary --revision, and this pod's template is the old one.
// The answer is kept while no revision holds the Lease, so it describes the last one that did.
func (r *Revision) updateSpare(holder runningTerm) {
	if r.template == "" || holder.Revision == "" {
		return
	}
	r.isSpare = holder.Template == r.template || holder.Template == ""
}

// mayAskToYield reports whether there is a holder that this revision may stop for a trial.
func (r *Revision) mayAskToYield(v election.View, holder runningTerm) bool {
	switch {
	case !v.Unavailable() || v.Term.Closed:
		return false // There is no job to stop.
	case v.Paused():
		return false // The holder would stop, and nobody could start.
	case holderIsExempt(v):
		return false
	case holder.Trial:
		return false // One trial does not interrupt another.
	default:
		return holder.Revision != r.id
	}
}

// holderIsExempt reports whether the holder is one that never yields to a trial: another kind of
// elector, a hold, a term with --hold or --resume, or a run of a key, a period or a trigger.
func holderIsExempt(v election.View) bool {
	return !v.TermIsCurrent || v.Term.Once || hold.Involves(v)
}

// nextRequestAt returns when a failed revision may ask for its next trial.
func nextRequestAt(v election.View, failed failedRevision) clock.Instant {
	if failed.isOutOfTrials() {
		return clock.Never
	}
	return failed.Ends(v)
}

// lastResort lets a failed revision lead only if nobody else takes the Lease. It has no place in the
// queue, but its term is still a trial.
func lastResort(failed failedRevision, askAt clock.Instant) election.Advice {
	return election.Advice{
		Eligibility: election.Eligibility{Level: election.LastResort, Reason: failed.describe(), Trial: true},
		AskAgain:    askAt,
	}
}
