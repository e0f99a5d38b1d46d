// Package wait has the small features that decide how long a candidate waits: --wait, the delay
// before --rejoin competes again, and the wait after a database failover. Read wait.go first.
package wait

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
)

// Limit is the feature for --wait and --no-wait. It gives up on a live holder after the given time.
type Limit struct {
	election.Base
	After time.Duration
}

// Waiting implements [election.Feature].
func (l Limit) Waiting(v election.View) election.Advice {
	deadline := v.Began.Add(l.After)
	if v.Now.Mono < deadline {
		return election.Advice{AskAgain: deadline}
	}
	if v.RequestErr != nil {
		return v.RetryFor(l.After)
	}
	switch v.Occupancy(deadline) {
	case election.Occupied:
		return election.Advice{GiveUp: v.Busy()}
	case election.Unverified:
		return election.Advice{Read: election.ReadNow}
	default:
		// A dead holder must not make the job be skipped, so the candidate waits for it to expire.
		return election.Advice{}
	}
}

// RejoinDelay is the feature that makes a candidate ineligible until the given time.
type RejoinDelay struct {
	election.Base
	Until clock.Instant
}

// Waiting implements [election.Feature].
func (o RejoinDelay) Waiting(v election.View) election.Advice {
	if v.Now.Mono >= o.Until {
		return election.Advice{}
	}
	return election.Advice{
		Eligibility: election.Eligibility{Level: election.Ineligible, Reason: "letting others go first after its " +
			"last term"},
		AskAgain: o.Until,
	}
}
