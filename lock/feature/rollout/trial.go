package rollout

import (
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/lease"
)

// This file is the holder's side. It records how a term is going, and recorder.go judges it.

// Acquiring records which revision the new term runs, and begins a trial unless that is proven.
func (r *Revision) Acquiring(_ election.View, term *lease.TermInfo, annotations lease.Annotations) {
	r.nonce = term.Nonce
	r.passedTrial.Store(false)
	revisionsAnnotation.Amend(annotations, func(stored *revisions) {
		stored.Running = runningTerm{Revision: r.id, Nonce: term.Nonce, Template: r.template}
		if stored.isProven(r.id) {
			r.beginProvenTerm(stored)
		} else {
			r.beginTrial(stored)
		}
	})
}

func (r *Revision) beginProvenTerm(stored *revisions) {
	stored.putProven(r.id) // A revision that is in use should be the last to be forgotten.
	r.minTrialLength.Store(nil)
	r.resetDeadline(readiness{})
}

func (r *Revision) beginTrial(stored *revisions) {
	stored.Running.Trial = true
	if r.readyOptions.HasChecks {
		stored.Running.Checks = checksNotPassedYet
	}
	r.minTrialLength.Store(new(stored.failedEntry(r.id).minTrialLength()))
	r.resetDeadline(readiness{timeout: r.readyTimeout(stored)})
}

// readyTimeout returns how long a trial's job has to pass its checks, or 0 if it has no checks.
func (r *Revision) readyTimeout(stored *revisions) time.Duration {
	if !r.readyOptions.HasChecks {
		return 0
	}
	if stored.failedEntry(r.id).Checks == neverPassed {
		return NoTimeLeft
	}
	return r.readyOptions.timeoutOr(defaultReadyTimeout(stored))
}

// defaultReadyTimeout gives a new revision twice as long as the last proven one needed.
func defaultReadyTimeout(stored *revisions) time.Duration {
	if len(stored.Proven) == 0 {
		return MinReadyTimeout
	}
	lastProven := stored.Proven[len(stored.Proven)-1]
	millis, wasMeasured := stored.ReadyMillis[lastProven]
	if !wasMeasured {
		return unmeasuredReadyTimeout
	}
	return max(2*storedDuration(millis, time.Millisecond), MinReadyTimeout)
}

// Leading writes the two milestones of a trial: the first pass of the checks, and the proof.
// The first cannot wait for Closing, because another candidate closes the term if this one dies.
func (r *Revision) Leading(v election.View) lease.Amendment {
	stored := r.read(v)
	r.updateReplacement(v, func(w queue.Waiter) bool {
		return w.Revision != r.id && stored.failedEntry(w.Revision).Failures == 0
	})
	if v.RequestErr != nil || v.Term.Closed || stored.isProven(r.id) {
		return nil
	}
	job := r.snapshot()
	switch {
	case r.passedTrial.Load():
		return func(annotations lease.Annotations) { writeProof(annotations, r.id, job.firstPassAfter, v.Now.Wall) }
	case job.hasPassed && stored.Running.Checks == checksNotPassedYet:
		return func(annotations lease.Annotations) { writeCheckState(annotations, checksPassing) }
	default:
		return nil
	}
}

// Closing writes the final state of this process's trial. The [Recorder] then judges it, since
// Recorders run after a candidate's own features.
func (r *Revision) Closing(c lease.Closing, annotations lease.Annotations) {
	running := revisionsAnnotation.Read(annotations).Running
	isOwnTerm := c.Term.Nonce == r.nonce
	isTrial := running.Nonce == c.Term.Nonce && running.Trial
	if !isOwnTerm || !isTrial {
		return
	}
	job := r.snapshot()
	switch {
	case r.passedTrial.Load():
		writeProof(annotations, r.id, job.firstPassAfter, c.At)
	case job.isPassing:
		writeCheckState(annotations, checksPassing)
	case job.hasPassed:
		writeCheckState(annotations, checksFailing)
	}
}

func writeCheckState(annotations lease.Annotations, state checkState) {
	revisionsAnnotation.Amend(annotations, func(stored *revisions) { stored.Running.Checks = state })
}

// writeProof makes a revision proven, which ends its trial but not its term.
func writeProof(annotations lease.Annotations, id string, readyAfter time.Duration, wall time.Time) {
	revisionsAnnotation.Amend(annotations, func(stored *revisions) {
		stored.putProven(id)
		stored.LastProof = proof{Revision: id, At: wall.Unix()}
		if stored.ReadyMillis == nil {
			stored.ReadyMillis = map[string]int64{}
		}
		stored.ReadyMillis[id] = readyAfter.Milliseconds()
		if stored.Running.Revision == id {
			stored.Running.Trial = false
			stored.Running.Checks = checksPassing
		}
	})
}
