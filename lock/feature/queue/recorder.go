package queue

import (
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Recorder cleans up the queue's annotations. Every candidate has it, and so does the guard, which
// removes the entries of a leaderexec that was killed.
type Recorder struct{ election.Base }

// Acquiring empties the list of ineligible standbys, which is how dead ones leave it.
// Those that are alive list themselves again.
func (Recorder) Acquiring(_ election.View, _ *lease.TermInfo, annotations lease.Annotations) {
	unqueuedAnnotation.Delete(annotations)
}

// Withdraw removes the candidate from both lists.
func (Recorder) Withdraw(v election.View) lease.Amendment { return removeOwnEntry(v).And(unlist(v)) }

// Closing makes sure that an oversized queue leaves room for the term's outcome.
func (Recorder) Closing(_ lease.Closing, annotations lease.Annotations) {
	queueAnnotation.DeleteIfTooLong(annotations)
}
