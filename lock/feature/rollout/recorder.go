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

// Recorder counts failed trials. Every candidate has it.
type Recorder struct{ election.Base }

// Closing implements [election.Feature].
func (Recorder) Closing(c lease.Closing, notes lease.Notes) {
	running := readNote(notes).Running
	if running.Nonce != c.Term.Nonce {
		return
	}
	excused := isExcused(c, running, notes)
	takenBack := !running.Trial && !excused && c.Outcome.Reason != lease.Preempted && onProbation(notes, running.ID, c.At)
	failed := running.Trial && !excused || takenBack
	amendNote(notes, func(note *revisions) {
		note.Running = revisionTerm{}
		if failed {
			note.fail(running.ID, checksOf(running, c.Outcome.Reason), c.Term.ShortDuration(), c.At)
		}
		if takenBack {
			lasted := c.End().Sub(c.Term.Acquired.Time())
			note.Newest = proof{}
			note.Failed[len(note.Failed)-1].Known.TrialSeconds = int64(math.Ceil(2 * lasted.Seconds()))
		}
	})
	if failed { // Otherwise the failed revision's other pods would be next in the queue.
		queue.Remove(notes, func(w queue.Waiter) bool { return w.Revision == running.ID }).Apply(notes)
	}
}

// isExcused reports whether a term ended in a way that says nothing about its revision.
func isExcused(c lease.Closing, running revisionTerm, notes lease.Notes) bool {
	switch c.Outcome.Reason {
	case "", lease.Signalled:
		return true
	case lease.StepDown:
		// An operator who removes a job that is not serving must not see it come straight back.
		// "pause --now" also asks for a step-down, but whatever the job is doing.
		return running.Checks == notRecorded || pause.In(notes).InForce(c.At)
	default:
		return false
	}
}

// checksOf says what a failed term has shown about its revision's checks.
func checksOf(running revisionTerm, reason lease.Reason) checkResult {
	switch {
	case running.Checks != neverPassed:
		return havePassed
	case reason == lease.Lost:
		return notRecorded // An outage ended the trial, so the job did not get its full time.
	default:
		return neverPassed
	}
}

// onProbation reports whether a revision's proof is the newest and recent, and an earlier proven one waits to take over.
func onProbation(notes lease.Notes, id string, wall time.Time) bool {
	note := readNote(notes)
	return note.Newest.ID == id && note.proven(id) && wall.Sub(time.Unix(note.Newest.At, 0)).Abs() <= probation &&
		slices.ContainsFunc(queue.Of(notes), func(w queue.Waiter) bool { return w.Revision != id && note.proven(w.Revision) })
}

// Acquiring counts it as a failure when a revision stopped the last holder and then
// did not take the Lease, so that it cannot do so in a loop.
func (Recorder) Acquiring(v election.View, term *lease.TermNote, notes lease.Notes) {
	asker, note := yield.To(v.Term, notes).Revision, readNote(notes)
	onTrial := note.Running.Nonce == term.Nonce && note.Running.Trial
	if asker != "" && !onTrial && !note.proven(asker) && len(asker) <= MaxIDLength {
		amendNote(notes, func(note *revisions) { note.fail(asker, notRecorded, v.Timing.Lease, v.Now.Wall) })
	}
}
