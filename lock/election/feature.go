package election

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A Feature takes part in an Election. It can delay an acquisition, give up waiting, and edit
// annotations. It cannot change a spec, so it cannot make two jobs overlap.
//
// Its methods run on the goroutine that renews the Lease. They must not block, do I/O or read a
// clock; the time is in the [View]. Embed [Base], and implement the methods that you need.
type Feature interface {
	// Waiting says whether and when this candidate may start. It is called after every event,
	// for each Lease that the candidate still needs. It does not see other features' advice.
	Waiting(View) Advice
	// Acquiring adds to the write that acquires a Lease. That write may still lose a race.
	Acquiring(View, *lease.TermInfo, lease.Annotations)
	// Leading is called after every event, for each Lease of the term. An Amendment that is not
	// nil causes an immediate renewal, so return nil once the Lease shows the change.
	Leading(View) lease.Amendment
	// Closing records how a term ended. That is this candidate's term, or a dead holder's that it
	// is taking over. The Reason is empty if the Lease was released before any term began.
	Closing(lease.Closing, lease.Annotations)
	// HoldAfter is given the annotations of a release, and returns how long the holder's name
	// stays in the spec as a hold.
	HoldAfter(lease.Annotations) time.Duration
	// Withdraw tidies up a Lease that the candidate no longer waits for. It is called for every Lease
	// when the Election ends, and during a term for those outside it. It returns nil if nothing is left.
	Withdraw(View) lease.Amendment
}

// Advice is a feature's answer to [Feature.Waiting]. The zero Advice has no objection.
type Advice struct {
	// GiveUp ends the Election with this error. The other fields are then ignored.
	GiveUp error
	// Eligibility says whether the candidate competes for the Lease at all.
	Eligibility Eligibility
	// NotBefore delays the acquisition. The candidate keeps its place in the queue, and others wait
	// a moment for it. For a delay that only this candidate has, use Ineligible with AskAgain.
	NotBefore clock.Instant
	// AskAgain is when to call Waiting again even if nothing happens. NotBefore implies that too.
	AskAgain clock.Instant

	// Amend is written to the Lease. The candidate does not acquire while there is one.
	Amend lease.Amendment
	// Preempt is an Amend that asks the holder to yield. It is dropped unless the candidate is
	// Eligible, since otherwise the holder would stop and nobody would start.
	Preempt lease.Amendment
	// Read says how urgently the feature needs to see the Lease again.
	Read Urgency
	// FreeIfExpired frees a dead holder's Lease, for a candidate that may not acquire it.
	FreeIfExpired bool
}

// Eligibility is what the queue needs to know about a candidate.
type Eligibility struct {
	Level Level
	// Reason tells people why the Level is not Eligible. If it is empty, status shows nothing.
	Reason string
	// Trial puts the candidate at the front of the queue, to try out a new revision.
	Trial bool
}

// A Level says how far a candidate competes. Of several features' Levels, the strictest counts.
type Level uint8

// The levels.
const (
	// Eligible: it takes a place in the queue, and acquires in its turn.
	Eligible Level = iota
	// LastResort: it has no place, and acquires only a Lease that nobody else has taken.
	LastResort
	// Ineligible: it has no place, and does not acquire.
	Ineligible
)

// An Urgency says when to read a Lease. Of several, the highest counts.
type Urgency uint8

// The urgencies.
const (
	// ReadAsUsual relies on the watch, or polls once a retry period if there is none.
	ReadAsUsual Urgency = iota
	// ReadOften polls more often if there is no watch, because a release is expected.
	ReadOften
	// ReadNow reads immediately. The candidate does not acquire while a feature asks for this.
	ReadNow
)

// Base implements a Feature that does nothing.
type Base struct{}

// Waiting implements [Feature].
func (Base) Waiting(View) Advice { return Advice{} }

// Acquiring implements [Feature].
func (Base) Acquiring(View, *lease.TermInfo, lease.Annotations) {}

// Leading implements [Feature].
func (Base) Leading(View) lease.Amendment { return nil }

// Closing implements [Feature].
func (Base) Closing(lease.Closing, lease.Annotations) {}

// HoldAfter implements [Feature].
func (Base) HoldAfter(lease.Annotations) time.Duration { return 0 }

// Withdraw implements [Feature].
func (Base) Withdraw(View) lease.Amendment { return nil }
