package history

import (
	"cmp"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

const nameNoteName lease.NoteName = "name"

type nameNote struct {
	Format int    `json:"v"`
	Given  string `json:"given"`
}

// TypedNameOf returns the name as it was typed.
func TypedNameOf(r lease.Record) string {
	return cmp.Or(lease.Clip(lease.ReadNote[nameNote](r.Notes, nameNoteName).Given, lease.MaxIdentityLength), r.Name)
}

// TypedNames is the feature. Typed maps a Lease's name to the one that was typed.
type TypedNames struct {
	election.Base
	Typed map[string]string
}

// Acquiring implements [election.Feature].
func (g TypedNames) Acquiring(v election.View, _ *lease.TermNote, notes lease.Notes) {
	if typed := g.Typed[v.Name]; typed != "" {
		lease.WriteNote(notes, nameNoteName, nameNote{lease.NoteFormat, typed})
	}
}
