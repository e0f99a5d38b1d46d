// Package wait limits how long a candidate waits, and makes it let others go first.
package wait

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/lock/election"
)

// maxStaleWait is how long a candidate with a time limit watches a holder that looks dead.
const maxStaleWait = 24 * time.Hour

// Limit gives up on a live holder after the given time.
type Limit struct {
	lock.Base
	After time.Duration
}

// Waiting implements [election.Feature].
func (l Limit) Waiting(v election.View) election.Advice {
	if v.Neighbour {
		return election.Advice{} // It is asked about each slot, for which this Lease counts too.
	}
	limit, trouble := v.Began.Add(l.After), v.Trouble
	v = v.Blocker()
	v.Trouble = trouble
	switch {
	case v.Now.Mono < limit:
		return election.Advice{AskAgain: limit}
	case v.Trouble != nil:
		return v.Outlast(l.After)
	case !v.Known || !v.Held():
		return election.Advice{}
	case v.ConfirmedAt < limit && v.ChangedAt < limit:
		return election.Advice{Refresh: true} // A silent server must not pass for a busy Lease.
	case v.Barred() || v.Hold() == election.OthersHold || v.Record.LooksLive(v.ShortTenure(), v.Now.Wall) || v.Renewed && v.ChangedAt >= limit || v.Tenure > maxStaleWait:
		return election.Advice{GiveUp: v.Busy()}
	}
	// The holder is dead or its clock is wrong. Watching it for its duration tells which.
	return election.Advice{}
}

// OthersFirst neither acquires nor queues until the given time.
type OthersFirst struct {
	lock.Base
	Until clock.Instant
}

// Waiting implements [election.Feature].
func (h OthersFirst) Waiting(v election.View) election.Advice {
	if v.Now.Mono >= h.Until {
		return election.Advice{}
	}
	return election.Advice{NotBefore: h.Until, Abstain: true, Excuse: "holding back after its last term"}
}
