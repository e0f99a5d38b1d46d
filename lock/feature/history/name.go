package history

import (
	"cmp"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

var nameAnnotation = lease.Annotation[typedName]{Name: "name"}

// typedName is a --lease, such as feature/x, that had to be changed to be a valid name.
type typedName struct {
	Format lease.Format `json:"v"`
	Given  string       `json:"given"`
}

// TypedNameOf returns a Lease's name as the user typed it.
func TypedNameOf(r lease.Record) string {
	typed := lease.Clip(nameAnnotation.Read(r.Annotations).Given, lease.MaxIdentityLength)
	return cmp.Or(typed, r.Name)
}

// TypedNames is the feature that stores the name that the user typed.
type TypedNames struct {
	election.Base
	// Typed maps a Lease's name to the typed one, if the two differ.
	Typed map[string]string
}

// Acquiring implements [election.Feature].
func (n TypedNames) Acquiring(v election.View, _ *lease.TermInfo, annotations lease.Annotations) {
	if typed := n.Typed[v.Name]; typed != "" {
		nameAnnotation.Write(annotations, typedName{Given: typed})
	}
}
