package election

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A Feature takes part in an Election. It can delay an acquisition, give up
// waiting, and edit notes. It is never given a spec to change.
type Feature interface {
	// Waiting is asked whenever something happens to a waiting candidate.
	Waiting(View) Advice
	// Acquiring adds to the acquiring write.
	Acquiring(View, *lease.TermNote, lease.Notes)
	// Leading sees each Lease of a term. What it returns, if anything, goes into a renewal at once.
	Leading(View) lease.Amendment
	// Closing records how a term ended: this candidate's, or in the acquiring write a dead holder's.
	// The Reason is empty if the Lease was acquired, and released before any term began.
	Closing(lease.Closing, lease.Notes)
	// HoldAfter is given the notes of a release, and says for how long the holder's name stays in the spec.
	HoldAfter(lease.Notes) time.Duration
	// Leaving returns what takes back the notes that a waiter has written, if any.
	Leaving(View) lease.Amendment
}

// A Closure is a time in which nobody is to acquire a Lease, although it may be free.
type Closure struct {
	Until clock.Instant
	// Why completes "the Lease is".
	Why string
}

// Advice is for a waiting candidate. The zero Advice has no objection.
type Advice struct {
	// NotBefore delays the acquisition. The hooks are asked again at that time.
	NotBefore clock.Instant
	// AskAgain is another time at which to ask them, unless it has passed.
	AskAgain clock.Instant
	// Amend is written in place of an acquisition.
	Amend lease.Amendment
	// Refresh asks for a read in place of an acquisition.
	Refresh bool
	// FreeIfExpired has a candidate that may not acquire release the Lease for a holder that has died.
	FreeIfExpired bool
	// Eager has a candidate without a watch read more often.
	Eager bool
	// PollEvery, if set, has the candidate close its watch, and read this often.
	PollEvery time.Duration
	// Abstain tells the features that come later not to queue, or to ask anyone to yield.
	Abstain bool
	// Excuse tells people why this candidate has no place in the queue.
	Excuse string
	// Closure has the features that come later treat the Lease as held.
	Closure Closure
	// Withhold refuses the holder any further promise.
	Withhold bool
	// GiveUp ends the Election with this error.
	GiveUp error
}
