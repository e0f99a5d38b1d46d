package rollout

import (
	"math"
	"slices"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// probation is how long after a proof a failure can still revoke it.
const probation = 10 * time.Minute

// Recorder counts the failures of revisions. Every candidate has it, with or without --revision,
// because any of them may have to close the term of a holder that has died.
type Recorder struct{ election.Base }

// A verdict says what the end of a term means for its revision.
type verdict uint8

const (
	notAtFault verdict = iota
	trialFailed
	// proofRevoked counts as a failed trial too.
	proofRevoked
)

// Closing judges a term that had a revision.
func (Recorder) Closing(c lease.Closing, annotations lease.Annotations) {
	running := revisionsAnnotation.Read(annotations).Running
	if running.Nonce != c.Term.Nonce {
		return
	}
	result := judge(c, running, annotations)
	revisionsAnnotation.Amend(annotations, func(stored *revisions) {
		stored.Running = runningTerm{}
		if result == notAtFault {
			return
		}
		checks := checksShownBy(running, c.Outcome.Reason)
		failed := stored.failedEntry(running.Revision).plusFailure(checks, c.Term.ShortDuration(), c.At)
		if result == proofRevoked {
			// The next trial must be long enough to show the same fault.
			termLength := c.End().Sub(c.Term.Acquired.Time())
			failed.MinTrialSeconds = int64(math.Ceil(2 * termLength.Seconds()))
			stored.LastProof = proof{}
		}
		stored.putFailed(failed)
	})
	if result != notAtFault {
		// Otherwise the failed revision's other pods would be next in the queue.
		sameRevision := func(w queue.Waiter) bool { return w.Revision == running.Revision }
		queue.Remove(annotations, sameRevision).Apply(annotations)
	}
}

func judge(c lease.Closing, running runningTerm, annotations lease.Annotations) verdict {
	switch {
	case wasStoppedFromOutside(c, running, annotations):
		return notAtFault
	case running.Trial:
		return trialFailed // Even if the job exited with status 0.
	case c.Outcome.Reason == lease.Preempted:
		return notAtFault // A proven revision has made way for another's trial, or a higher priority.
	case isProofRevocable(annotations, running.Revision, c.At):
		return proofRevoked
	default:
		return notAtFault
	}
}

// wasStoppedFromOutside reports whether a term ended in a way that says nothing about its revision.
func wasStoppedFromOutside(c lease.Closing, running runningTerm, annotations lease.Annotations) bool {
	switch c.Outcome.Reason {
	case "": // The Lease was released before the term began.
		return true
	case lease.Signalled:
		return true
	case lease.Died:
		return !c.Outcome.Faulty // An operator has forced it.
	case lease.StepDown:
		// If an operator removes a job that is not passing its checks, that is a failure, or the job
		// would come straight back. But "pause --now" asks for a step-down whatever the job is doing.
		return running.Checks == checksPassing || pause.In(annotations).InForce(c.At)
	default:
		return false
	}
}

// isProofRevocable reports whether a revision is on probation, and a standby of another proven
// revision is waiting to take over.
func isProofRevocable(annotations lease.Annotations, id string, wall time.Time) bool {
	stored := revisionsAnnotation.Read(annotations)
	hasLastProof := stored.LastProof.Revision == id && stored.isProven(id)
	proofAge := wall.Sub(time.Unix(stored.LastProof.At, 0)).Abs()
	if !hasLastProof || proofAge > probation {
		return false
	}
	return slices.ContainsFunc(queue.Of(annotations), func(w queue.Waiter) bool {
		return w.Revision != id && stored.isProven(w.Revision)
	})
}

// checksShownBy says what a failed term has shown about its revision's checks.
func checksShownBy(running runningTerm, reason lease.Reason) checkHistory {
	switch {
	case running.Checks != checksNotPassedYet:
		return hasPassed
	case reason == lease.Lost:
		return notTested // An outage ended the trial, so the job did not get its full time.
	default:
		return neverPassed
	}
}

// Acquiring counts a failed trial for a revision that asked the last holder to yield, and then did
// not take the Lease. Otherwise such a revision could stop one holder after another.
func (Recorder) Acquiring(v election.View, term *lease.TermInfo, annotations lease.Annotations) {
	// The request is read from the View, because this write removes it.
	requester := yield.RequestTo(v.Term, v.Record.Annotations).Revision
	if requester == "" || len(requester) > MaxIDLength {
		return
	}
	if !v.Term.Closed {
		return // The holder never yielded: it had died, and its Lease expires at a different time for each waiter.
	}
	known := revisionsAnnotation.Read(annotations)
	newTermIsTrial := known.Running.Nonce == term.Nonce && known.Running.Trial
	if newTermIsTrial || known.isProven(requester) {
		return
	}
	revisionsAnnotation.Amend(annotations, func(stored *revisions) {
		stored.putFailed(stored.failedEntry(requester).plusFailure(notTested, v.Timing.Lease, v.Now.Wall))
	})
}

// plusFailure returns the entry after one more failed trial.
func (f failedRevision) plusFailure(checks checkHistory, minPenalty time.Duration, wall time.Time) failedRevision {
	f.Failures = min(max(f.Failures, 0), maxStoredFailures) + 1
	f.Penalty = f.Doubled(minPenalty, wall)
	if checks != notTested && f.Checks != hasPassed {
		f.Checks = checks
	}
	return f
}
