package lock

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A View is what one candidate knows about one Lease.
type View struct {
	Now lease.Now
	// Name is the Lease's; Candidate is this Election's ID.
	Name, Candidate string
	Timing          lease.Timing
	// Began is when the Election began.
	Began clock.Instant
	// Trouble is why requests fail, or nil.
	Trouble error
	// Polling is set where watching is not allowed.
	Polling bool
	// Jitter lies in [0, 1), and is drawn anew whenever the Lease changes hands.
	Jitter float64
	// Crowd is the time over which to spread acquisitions, learnt from lost races.
	Crowd time.Duration
	Sight

	// seat is the Lease's index among the Elector's names.
	seat int
	// collisions counts the writes of notes that have lost to others, in a row.
	collisions int
	// abstains is set once an earlier policy has said so.
	abstains bool
}

// Held reports whether someone's job may still be running, or another's hold stands.
func (v View) Held() bool { return v.Now.Mono < v.FreeAt() }

// Mine reports whether the holder is this candidate.
func (v View) Mine() bool { return v.Current && v.Term.BelongsTo(v.Candidate) }

// A Sight is the latest Record that a candidate has seen, and when things changed.
type Sight struct {
	// Known is false until the first read.
	Known bool
	// Record keeps its content when the Lease is deleted, so that it can be put back.
	Record lease.Record
	// Term is the Record's note; Current says that it describes the holder.
	Term    lease.TermNote
	Current bool
	// Tenure is the Record's; it runs from ChangedAt.
	Tenure time.Duration
	// ChangedAt is when the spec was first seen as it is now.
	ChangedAt clock.Instant
	// Renewed is set if the spec was seen to change, not merely found.
	Renewed bool
	// HandedAt is when the Lease was first seen in its present hands, or in none.
	HandedAt clock.Instant
	// BidAt is when the bid was first seen as it is now.
	BidAt clock.Instant
	// ConfirmedAt is when the last answered request was sent.
	ConfirmedAt clock.Instant
	// Waited is set once the Lease has been seen held.
	Waited bool

	// ErasedUntil is how long a job may run on whose Lease was deleted, replaced or restored.
	ErasedUntil clock.Instant

	hold holdState
}

// FreeAt is when the Lease may be taken, unless it changes.
func (s Sight) FreeAt() clock.Instant { return max(s.ChangedAt.Add(s.Tenure), s.ErasedUntil) }

// LiveUntil is when to stop telling people that the holder is alive.
func (s Sight) LiveUntil(now lease.Now) clock.Instant {
	if s.Renewed || s.hold == anothersHold {
		return s.FreeAt()
	}
	if !s.Record.LooksLive(s.Tenure, now.Wall) {
		return 0
	}
	return min(s.FreeAt(), now.Mono.Add(s.Record.Spec.Renewed.Time().Add(s.Tenure).Sub(now.Wall)))
}

func viewOf(v election.View) View {
	view := View{
		seat: v.Seat, collisions: v.Collisions,
		Now: v.Now, Name: v.Name, Candidate: v.Candidate, Timing: v.Timing, Began: v.Began,
		Trouble: v.Trouble, Polling: v.Polling, Jitter: v.Jitter, Crowd: v.Crowd,
		Sight: Sight{
			Known: v.Known, Record: v.Record, Term: v.Term, Current: v.Current, Tenure: v.Tenure, ChangedAt: v.ChangedAt,
			Renewed: v.Renewed, HandedAt: v.HandedAt, BidAt: v.NoteAt(bidNote), ConfirmedAt: v.ConfirmedAt, Waited: v.Waited,
			ErasedUntil: v.Erased.Until,
		},
	}
	view.seeHold(v.Identity)
	return view
}
