package queue

import (
	"sync/atomic"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// lastGrace is how much longer than anyone else the very last leaves a free Lease alone.
const lastGrace = 500 * time.Millisecond

// Last keeps no place, and comes after all who have one.
type Last struct{ lock.Base }

// Waiting implements [election.Feature].
func (Last) Waiting(v election.View) election.Advice {
	if v.Held() {
		return election.Advice{Excuse: "it needs other Leases too"}
	}
	if waiters := Of(v.Record.Notes); len(waiters) > 0 {
		return election.Advice{NotBefore: v.HeadStartsFrom().Add(graceFor(waiters) + v.Jittered(graceSpread))}
	}
	return election.Advice{NotBefore: v.OpenAt().Add(v.Jittered(v.Backoff))}
}

// Acquiring removes the waiters, since all have missed their turn.
func (Last) Acquiring(_ election.View, _ *lease.TermNote, notes lease.Notes) {
	Remove(notes, func(Waiter) bool { return true }).Apply(notes)
}

// OnlyIfNobodyElse is the advice to leave the queue, and to lead only if nobody else does.
func OnlyIfNobodyElse(v election.View, excuse string) election.Advice {
	return election.Advice{Abstain: true, Excuse: excuse, NotBefore: max(v.HeadStartsFrom(), Last{}.Waiting(v).NotBefore).Add(lastGrace)}
}

// A Gate keeps a candidate out of the queue until it is opened. Wake the Campaign after each change.
type Gate struct {
	lock.Base
	open, othersFirst atomic.Bool
}

// Open lets the candidate queue and acquire.
func (g *Gate) Open() {
	g.othersFirst.Store(false)
	g.open.Store(true)
}

// LetOthersPass has the candidate lead only if nobody else does, until the next Open.
func (g *Gate) LetOthersPass() { g.othersFirst.Store(true) }

// Waiting implements [election.Feature].
func (g *Gate) Waiting(v election.View) election.Advice {
	switch {
	case !g.open.Load():
		return election.Advice{Abstain: true, Excuse: "its warm job is loading", NotBefore: clock.Never}
	case g.othersFirst.Load():
		return OnlyIfNobodyElse(v, "its warm job has failed a health check")
	}
	return election.Advice{}
}
