package queue

import (
	"fmt"
	"slices"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// superseded returns an error if a later arrival is waiting, or has held the Lease.
func (q *Queue) superseded(v election.View) error {
	if !q.options.Supersede {
		return nil
	}
	rivals := []Arrival{q.note.Newest}
	for _, w := range q.note.Waiters {
		if w.Supersede {
			rivals = append(rivals, w.Arrival)
		}
	}
	for _, rival := range slices.Backward(rivals) {
		// One from a version that is yet to come is garbage, or older than a restore.
		possible := rival.Candidate != "" && (rival.Seen < v.Record.Version || !v.Record.Exists())
		if possible && rival.compare(q.wanted.Arrival) > 0 {
			return fmt.Errorf("%w: superseded by %s, which came later for Lease %q", election.ErrBusy, rival.Identity, v.Name)
		}
	}
	return nil
}

func (q *Queue) recordLanding(notes lease.Notes) {
	if q.options.Supersede {
		amendNote(notes, func(note *storedNote) { note.Newest = q.wanted.Arrival })
	}
}
