package queue

import (
	"fmt"
	"strings"

	"leaderexec/lock"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// SequenceName names the note with the highest sequence that has held the Lease. Forget takes it as a key.
const SequenceName = "sequence"

// Landed is that note.
type Landed struct {
	Format   int    `json:"v"`
	Highest  uint64 `json:"highest"`
	Identity string `json:"who"`
}

// HighestOf is zero if no sequence has held the Lease.
func HighestOf(notes lease.Notes) Landed { return lease.ReadNote[Landed](notes, SequenceName) }

// A Sequence gives up if a higher one has held the Lease. Unlike the queue, it binds the steps of a hold too.
type Sequence struct {
	lock.Base
	Number uint64
}

// Waiting implements [election.Feature].
func (s Sequence) Waiting(v election.View) election.Advice {
	if landed := HighestOf(v.Record.Notes); landed.Highest > s.Number {
		return election.Advice{GiveUp: outranked(v, landed.Identity, landed.Highest)}
	}
	return election.Advice{}
}

func outranked(v election.View, identity string, number uint64) error {
	return fmt.Errorf("%w: superseded by %s, which has the higher sequence %d for Lease %q", election.ErrBusy, identity, number, v.Name)
}

// Acquiring records the number.
func (s Sequence) Acquiring(v election.View, _ *lease.TermNote, notes lease.Notes) {
	lease.AmendNote(notes, SequenceName, func(note *Landed) {
		*note = Landed{max(note.Format, lease.NoteFormat), s.Number, lease.Clip(v.Identity, identityLength)}
	})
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
