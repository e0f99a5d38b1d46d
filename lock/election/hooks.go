package election

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// Hooks are all that an Election knows of features. They can delay an
// acquisition, give up waiting, and edit notes. None is given a spec to change.
type Hooks interface {
	// Waiting is asked whenever something happens to a waiting candidate.
	Waiting(View) Advice
	// Acquiring adds to the acquiring write.
	Acquiring(View, *lease.TermNote, lease.Notes)
	// Leading sees each Lease of a term. What it returns, if anything, goes into a renewal at once.
	Leading(View) func(lease.Notes)
	// Closing records how a term ended: this candidate's, or a dead holder's.
	Closing(lease.Closing, lease.Notes)
	// Reserving is given the notes of a release, and says for how long the holder's name stays in the spec.
	Reserving(lease.Notes) time.Duration
	// Leaving returns what takes back the notes that a waiter has written, or nil.
	Leaving(View) func(lease.Notes)
}

// Advice is for a waiting candidate. The zero Advice has no objection.
type Advice struct {
	// NotBefore delays the acquisition.
	NotBefore clock.Instant
	// AskAgain, unless it has passed, is when to ask for Advice again.
	AskAgain clock.Instant
	// Amend is written in place of an acquisition.
	Amend func(lease.Notes)
	// Refresh asks for a read in place of an acquisition.
	Refresh bool
	// Eager has a candidate without a watch read more often.
	Eager bool
	// Rest, if set, has the candidate do without a watch, and read this often.
	Rest time.Duration
	// GiveUp ends the Election with this error.
	GiveUp error
}

// A View is what one candidate knows about one Lease. It is valid during the call that it is given to.
type View struct {
	Now                       lease.Now
	Name, Candidate, Identity string
	// Seat is the Lease's index among the Elector's names.
	Seat       int
	Timing     lease.Timing
	Began      clock.Instant
	Trouble    error
	Polling    bool
	Jitter     float64
	Crowd      time.Duration
	Collisions int
	*Observation
}

// View describes the Lease with the given index among the Elector's names.
func (e *Election) View(index int) View {
	t := e.leases[index]
	v := View{
		Now: e.now, Name: t.name, Candidate: e.config.ID, Identity: e.config.Identity, Seat: index, Timing: t.timing, Began: e.began, Trouble: t.trouble(),
		Polling: t.pace.Polling, Jitter: t.pace.Jitter, Crowd: t.pace.Crowd, Collisions: t.pace.Collisions, Observation: &t.seen,
	}
	if v.Trouble == nil && e.now.Mono >= t.seen.FreeAt() {
		v.Trouble = e.stall.why
	}
	return v
}

// withNotes returns the Record that was last seen, with its notes amended.
func withNotes(t *tracker, amend func(lease.Notes)) lease.Record {
	next := lease.Editable(t.seen.Record)
	amend(next.Notes)
	return next
}
