package lock

import (
	"sync/atomic"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A Policy shapes how a candidate waits. It reads no clock and does no I/O.
type Policy interface {
	// Decide is asked whenever something happens to a waiting candidate.
	Decide(View) Verdict
	// Annotate adds to the acquiring write.
	Annotate(View, *lease.TermNote, lease.Notes)
}

// A Verdict is a Policy's answer. The zero Verdict has no objection.
type Verdict struct {
	// NotBefore delays the acquisition, and has the Policy asked again then.
	NotBefore clock.Instant
	// AskAgain has the Policy asked again then, and delays nothing.
	AskAgain clock.Instant
	// Amend is written in place of an acquisition. Only its changes to Notes count.
	Amend func(*lease.Record)
	// Refresh asks for a read in place of an acquisition.
	Refresh bool
	// Abstain keeps the later policies from writing. They may still give up.
	Abstain bool
	// GiveUp ends the Election with this error.
	GiveUp error

	// eager has a candidate without a watch read more often.
	eager bool
	// rest has it do without a watch, and read this often.
	rest time.Duration
}

// and joins two verdicts that do not give up.
func (v Verdict) and(other Verdict, now clock.Instant) Verdict {
	v.NotBefore, v.rest = max(v.NotBefore, other.NotBefore), max(v.rest, other.rest)
	if v.AskAgain <= now || other.AskAgain > now && other.AskAgain < v.AskAgain {
		v.AskAgain = other.AskAgain
	}
	if first := v.Amend; first == nil {
		v.Amend = other.Amend
	} else if other.Amend != nil {
		v.Amend = func(r *lease.Record) { first(r); other.Amend(r) }
	}
	return v
}

// defaults is embedded by policies that leave out a method.
type defaults struct{}

func (defaults) Decide(View) Verdict                         { return Verdict{} }
func (defaults) Annotate(View, *lease.TermNote, lease.Notes) {}

// HoldBack lets others go first: until the given time it neither acquires nor bids.
func HoldBack(until clock.Instant) Policy { return holdBack{until: until} }

type holdBack struct {
	defaults
	until clock.Instant
}

func (h holdBack) Decide(v View) Verdict {
	return Verdict{NotBefore: h.until, Abstain: v.Now.Mono < h.until}
}

// A Gate is a Policy that holds a candidate back until it is opened. Wake the Campaign after that.
type Gate struct {
	defaults
	open, othersFirst atomic.Bool
}

// Open lets the candidate queue and acquire.
func (g *Gate) Open() {
	g.othersFirst.Store(false)
	g.open.Store(true)
}

// LetOthersPass has the candidate ask nobody to yield, and lead only if nobody else does, until the next Open.
func (g *Gate) LetOthersPass() { g.othersFirst.Store(true) }

// Decide implements [Policy].
func (g *Gate) Decide(v View) Verdict {
	if !g.open.Load() {
		return holdBack{until: clock.Never}.Decide(v)
	}
	if !g.othersFirst.Load() {
		return Verdict{}
	}
	verdict := Verdict{Abstain: true, NotBefore: afterEveryone(v)}
	if withdraw := both(places{}.leaving(v), bids{}.leaving(v)); withdraw != nil {
		verdict.Amend = func(r *lease.Record) { withdraw(r.Notes) }
	}
	return verdict
}
