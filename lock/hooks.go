package lock

import (
	"maps"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Besides Decide and Annotate, a Policy of this package may have any of these hooks.
type (
	// leadingHook sees each Lease of the term, and may return notes to write.
	leadingHook interface{ leading(View) func(lease.Notes) }
	// closingHook records the end of a term, whoever's it was.
	closingHook interface {
		closing(lease.Closing, lease.Notes)
	}
	// leavingHook returns what takes back a waiter's note, if that still stands.
	leavingHook interface{ leaving(View) func(lease.Notes) }
)

// alwaysOn look after their notes whatever the flags say, since other candidates' may differ.
var alwaysOn = hooks{runMemory{}, failureMemory{}, trialMemory{}, historian{}, holds{}, places{}, bids{}}

// hooks plugs policies into the election, in order of precedence.
type hooks []Policy

func newHooks(policies []Policy, yields *yieldWatch) hooks {
	return slices.Concat(policies, alwaysOn, hooks{yields})
}

// Waiting merges the verdicts of all policies. The first to give up wins.
func (h hooks) Waiting(core election.View) election.Advice {
	view, advice, abstain := viewOf(core), election.Advice{AskAgain: clock.Never}, false
	for _, policy := range h {
		verdict := policy.Decide(view)
		if verdict.GiveUp != nil {
			return election.Advice{GiveUp: verdict.GiveUp}
		}
		advice.NotBefore = max(advice.NotBefore, verdict.NotBefore)
		advice.Refresh, advice.Eager = advice.Refresh || verdict.Refresh, advice.Eager || verdict.eager
		advice.Rest = max(advice.Rest, verdict.rest)
		for _, at := range [...]clock.Instant{verdict.NotBefore, verdict.AskAgain} {
			if at > view.Now.Mono {
				advice.AskAgain = min(advice.AskAgain, at)
			}
		}
		if verdict.Amend != nil && !abstain {
			advice.Amend = both(advice.Amend, notesAlone(view.Record, verdict.Amend))
		}
		if verdict.Abstain {
			abstain, view.Waited, view.abstains = true, true, true
		}
	}
	return advice
}

// notesAlone drops whatever else amend changes.
func notesAlone(r lease.Record, amend func(*lease.Record)) func(lease.Notes) {
	return func(notes lease.Notes) {
		r.Notes = maps.Clone(notes)
		amend(&r)
		clear(notes)
		maps.Copy(notes, r.Notes)
	}
}

// both takes nil for either.
func both(first, second func(lease.Notes)) func(lease.Notes) {
	if first == nil {
		return second
	} else if second == nil {
		return first
	}
	return func(notes lease.Notes) { first(notes); second(notes) }
}

func (h hooks) Acquiring(core election.View, term *lease.TermNote, notes lease.Notes) {
	view := viewOf(core)
	for _, policy := range h {
		policy.Annotate(view, term, notes)
	}
}

func (h hooks) Leading(core election.View) (amend func(lease.Notes)) {
	for _, policy := range h {
		if hook, ok := policy.(leadingHook); ok {
			amend = both(amend, hook.leading(viewOf(core)))
		}
	}
	return amend
}

func (h hooks) Closing(c lease.Closing, notes lease.Notes) {
	for _, policy := range h {
		if hook, ok := policy.(closingHook); ok {
			hook.closing(c, notes)
		}
	}
}

func (hooks) Reserving(notes lease.Notes) time.Duration { return holdAfter(notes) }

func (h hooks) Leaving(core election.View) (amend func(lease.Notes)) {
	for _, policy := range h {
		if hook, ok := policy.(leavingHook); ok {
			amend = both(amend, hook.leaving(viewOf(core)))
		}
	}
	return amend
}

// closeTerm is for a waiter that closes a term without acquiring.
func closeTerm(spec lease.Spec, notes lease.Notes, outcome lease.Outcome, now lease.Now) {
	lease.Close(lease.Record{Spec: spec, Notes: notes}, outcome, now.Wall, alwaysOn.Closing, nil)
}
