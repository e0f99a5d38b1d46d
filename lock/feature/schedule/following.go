package schedule

import (
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A holder that rides out outages is replaced quickly only by a peer, and its job is stopped if a peer
// leaves during an outage. Only an Election can be a peer. So a candidate follows such a holder in one
// Election until its term ends, even if it has no tick to run: the run may be a triggered one, its own
// try may have failed, or the Lease may be paused.

// ShouldFollow reports whether an idle candidate should begin an attempt, to follow the holder of r.
func ShouldFollow(r lease.Record) bool {
	term, isCurrent := r.Term()
	return r.Exists() && isCurrent && term.Short != 0
}

// IsFollowing reports whether an Election must continue although it has nothing to run.
func IsFollowing(v election.View) bool {
	return v.Record.Exists() && v.TermIsCurrent && v.Term.Short != 0 && !v.Mine()
}

// follow is the advice for a candidate that only watches. It frees a dead holder's Lease, because the
// Election for the next tick would be no peer, and would have to wait for the long duration.
func follow(v election.View) election.Advice {
	return election.Advice{
		Eligibility:   ineligible,
		FreeIfExpired: true,
		AskAgain:      v.Now.Mono.Add(ClockCheckInterval),
	}
}

func awaitsFirstRead(v election.View) bool { return !v.Known && v.RequestErr == nil }
