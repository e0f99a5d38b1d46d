//nolint:revive // The methods are described in election.Feature.
package lock

import (
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Base has the hooks that do nothing. A feature embeds it, and overrides those that it needs.
type Base struct{}

func (Base) Waiting(election.View) election.Advice                 { return election.Advice{} }
func (Base) Acquiring(election.View, *lease.TermNote, lease.Notes) {}
func (Base) Leading(election.View) lease.Amendment                 { return nil }
func (Base) Closing(lease.Closing, lease.Notes)                    {}
func (Base) HoldAfter(lease.Notes) time.Duration                   { return 0 }
func (Base) Leaving(election.View) lease.Amendment                 { return nil }
