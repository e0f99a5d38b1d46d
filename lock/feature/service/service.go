// Package service records what "leaderexec status --check" needs to know about a job that should always
// be running: that it is one (service.go, to read first), and that its holder is not ready (unready.go).
// No election depends on either.
package service

import (
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Marker marks the terms of a candidate with --rejoin or --revision.
type Marker struct{ election.Base }

// Acquiring implements [election.Feature].
func (Marker) Acquiring(_ election.View, term *lease.TermInfo, _ lease.Annotations) {
	term.Service = true
}
