// Package naming remembers how a Lease's name was typed, where it had to be made valid.
package naming

import (
	"cmp"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

const noteName lease.NoteName = "name"

type note struct {
	Format int    `json:"v"`
	Given  string `json:"given"`
}

// Of returns the name as it was typed.
func Of(r lease.Record) string {
	return cmp.Or(lease.Clip(lease.ReadNote[note](r.Notes, noteName).Given, lease.MaxIdentityLength), r.Name)
}

// Given is the feature. Typed maps a Lease's name to the one that was typed.
type Given struct {
	lock.Base
	Typed map[string]string
}

// Acquiring implements [election.Hooks].
func (g Given) Acquiring(v election.View, _ *lease.TermNote, notes lease.Notes) {
	if typed := g.Typed[v.Name]; typed != "" {
		lease.WriteNote(notes, noteName, note{lease.NoteFormat, typed})
	}
}
