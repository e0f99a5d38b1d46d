package queue

import (
	"fmt"
	"slices"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// checkSuperseded returns an error if a later deploy is waiting, or has held the Lease.
func (q *Queue) checkSuperseded(v election.View) error {
	if !q.options.Supersede {
		return nil
	}
	lastToHold := Waiter{Arrival: q.stored.Value.Newest, Supersede: true}
	rivals := append(slices.Clone(q.stored.Value.Waiters), lastToHold)
	for _, rival := range rivals {
		if q.options.BySequence && rival.Sequence > q.options.Sequence {
			return higherSequenceError(v, rival.Identity, rival.Sequence)
		}
		if !q.options.BySequence && q.isSupersededBy(rival, v) {
			return fmt.Errorf("%w: superseded by %s, which came later for Lease %q",
				election.ErrBusy, rival.Identity, v.Name)
		}
	}
	return nil
}

func (q *Queue) isSupersededBy(rival Waiter, v election.View) bool {
	if !rival.Supersede || rival.Candidate == "" || rival.Candidate == v.Candidate {
		return false
	}
	// An arrival at a version that the Lease has not reached is invalid, or predates a restore.
	isFromFuture := v.Record.Exists() && rival.FirstVersion >= v.Record.Version
	return !isFromFuture && rival.startedAfter(q.entry.Arrival)
}

// startedAfter compares versions, which needs no clock. But versions say nothing if one process
// started while the other was still waiting for its first answer, so then the clocks decide.
func (a Arrival) startedAfter(b Arrival) bool {
	firstReadsOverlap := a.Since <= b.Since+b.FirstReadMillis && b.Since <= a.Since+a.FirstReadMillis
	if firstReadsOverlap && a.Since != b.Since {
		return a.Since > b.Since
	}
	return a.compare(b) > 0
}

// recordNewest lets an older deploy see later that this one has held the Lease.
func (q *Queue) recordNewest(v election.View, annotations lease.Annotations) {
	if q.options.Supersede && v.Hold() != election.OwnHold {
		editableAnnotation.Amend(annotations, func(stored *editableQueue) { stored.Newest = q.entry.Arrival })
	}
}
