package queue

import (
	"fmt"
	"slices"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// superseded returns an error if a later deploy is waiting, or has held the Lease.
func (q *Queue) superseded(v election.View) error {
	if !q.options.Supersede {
		return nil
	}
	for _, rival := range append(slices.Clone(q.note.Waiters), Waiter{Arrival: q.note.Newest, Supersede: true}) {
		// One from a version that is yet to come is garbage, or older than a restore.
		possible := rival.Candidate != "" && rival.Candidate != v.Candidate && (rival.Seen < v.Record.Version || !v.Record.Exists())
		switch {
		case q.options.BySequence && rival.Sequence > q.options.Sequence:
			return outranked(v, rival.Identity, rival.Sequence)
		case !q.options.BySequence && rival.Supersede && possible && rival.startedAfter(q.wanted.Arrival):
			return fmt.Errorf("%w: superseded by %s, which came later for Lease %q", election.ErrBusy, rival.Identity, v.Name)
		}
	}
	return nil
}

// startedAfter goes by versions, which need no clock. But those say nothing if one
// started while the other was still waiting for its first answer: then the clocks decide.
func (a Arrival) startedAfter(b Arrival) bool {
	if a.Since != b.Since && a.Since <= b.Since+b.Delay && b.Since <= a.Since+a.Delay {
		return a.Since > b.Since
	}
	return a.compare(b) > 0
}

func (q *Queue) recordLanding(v election.View, notes lease.Notes) {
	if q.options.Supersede && v.Hold() != election.OwnHold {
		amendNote(notes, func(note *storedNote) { note.Newest = q.wanted.Arrival })
	}
}
