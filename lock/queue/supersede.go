package queue

import (
	"fmt"
	"slices"
	"strings"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// SequenceName names the note with the highest sequence that has held the Lease. Forget takes it as a key.
const SequenceName = "sequence"

type sequenceNote struct {
	Format   int    `json:"v"`
	Highest  uint64 `json:"highest"`
	Identity string `json:"who"`
}

// superseded returns an error if a later deploy is waiting, or has held the Lease.
func (q *Queue) superseded(v election.View) error {
	if !q.options.Supersede {
		return nil
	}
	landed := lease.ReadNote[sequenceNote](v.Record.Notes, SequenceName)
	rivals := append(slices.Clone(q.note.Waiters),
		Waiter{Arrival: q.note.Newest, Supersede: true}, Waiter{Arrival: Arrival{Identity: landed.Identity}, Sequence: landed.Highest})
	for _, rival := range rivals {
		// One from a version that is yet to come is garbage, or older than a restore.
		possible := rival.Candidate != "" && rival.Candidate != v.Candidate && (rival.Seen < v.Record.Version || !v.Record.Exists())
		switch {
		case q.options.BySequence && rival.Sequence > q.options.Sequence:
			return fmt.Errorf("%w: superseded by %s, which has the higher sequence %d for Lease %q", election.ErrBusy, rival.Identity, rival.Sequence, v.Name)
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
	if q.options.BySequence {
		lease.AmendNote(notes, SequenceName, func(note *sequenceNote) {
			if q.options.Sequence >= note.Highest {
				*note = sequenceNote{max(note.Format, lease.NoteFormat), q.options.Sequence, q.options.Identity}
			}
		})
	}
}

// Forget resets the sequence, if the key names that.
func Forget(key string) edit.Edit {
	return func(v election.View) edit.Step {
		if !strings.EqualFold(key, SequenceName) || v.Record.Notes[SequenceName] == "" || !v.Record.Exists() {
			return edit.Finish(nil)
		}
		return edit.Step{Amend: func(notes lease.Notes) { delete(notes, SequenceName) }}
	}
}
