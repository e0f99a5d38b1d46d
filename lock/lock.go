// Package lock runs an election against a store, and has the seam that features plug into.
//
// The rules are in package election. Each feature is a package beside it, which owns
// its note on the Lease and implements some of [election.Feature].
package lock

import (
	"cmp"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Features combines several into one, in order of precedence.
type Features []election.Feature

// Waiting takes the longest delay and all the amendments. The first feature to give up wins.
func (all Features) Waiting(v election.View) election.Advice {
	merged := election.Advice{AskAgain: clock.Never}
	for _, feature := range all {
		advice := feature.Waiting(v)
		if advice.GiveUp != nil {
			return election.Advice{GiveUp: advice.GiveUp}
		}
		merged.NotBefore, merged.PollEvery = max(merged.NotBefore, advice.NotBefore), max(merged.PollEvery, advice.PollEvery)
		merged.Refresh, merged.Eager = merged.Refresh || advice.Refresh, merged.Eager || advice.Eager
		merged.Amend, merged.Withhold = merged.Amend.And(advice.Amend), merged.Withhold || advice.Withhold
		merged.FreeIfExpired = merged.FreeIfExpired || advice.FreeIfExpired
		for _, at := range [...]clock.Instant{advice.NotBefore, advice.AskAgain} {
			if at > v.Now.Mono {
				merged.AskAgain = min(merged.AskAgain, at)
			}
		}
		v.Abstains, v.Excuse = v.Abstains || advice.Abstain, cmp.Or(v.Excuse, advice.Excuse)
		if advice.Closure.Until > v.Closure.Until {
			v.Closure, merged.Closure = advice.Closure, advice.Closure
		}
	}
	return merged
}

// Acquiring calls each in order.
func (all Features) Acquiring(v election.View, term *lease.TermNote, notes lease.Notes) {
	for _, feature := range all {
		feature.Acquiring(v, term, notes)
	}
}

// Leading joins their amendments.
func (all Features) Leading(v election.View) (amend lease.Amendment) {
	for _, feature := range all {
		amend = amend.And(feature.Leading(v))
	}
	return amend
}

// Closing calls each in order.
func (all Features) Closing(c lease.Closing, notes lease.Notes) {
	for _, feature := range all {
		feature.Closing(c, notes)
	}
}

// HoldAfter takes the longest.
func (all Features) HoldAfter(notes lease.Notes) (length time.Duration) {
	for _, feature := range all {
		length = max(length, feature.HoldAfter(notes))
	}
	return length
}

// Leaving joins their amendments.
func (all Features) Leaving(v election.View) (amend lease.Amendment) {
	for _, feature := range all {
		amend = amend.And(feature.Leaving(v))
	}
	return amend
}
