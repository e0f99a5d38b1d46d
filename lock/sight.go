package lock

import (
	"time"

	"leaderexec/internal/clock"
)

// A Sight is the latest Record that a candidate has seen, and when things changed.
type Sight struct {
	// Known is false until the first read.
	Known bool
	// Record keeps its content when the Lease is deleted, so that it can be put back.
	Record Record
	// Term is the Record's note; Current says that it describes the holder.
	Term    Term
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

	// newest outlives a deletion, so that a late report cannot bring the Lease back.
	newest uint64
}

// FreeAt is when the Lease may be taken, unless it changes.
func (s Sight) FreeAt() clock.Instant { return s.ChangedAt.Add(s.Tenure) }

// LiveUntil is when to stop telling people that the holder is alive.
func (s Sight) LiveUntil(now Now) clock.Instant {
	if s.Renewed {
		return s.FreeAt()
	}
	if !s.Record.LooksLive(s.Tenure, now.Wall) {
		return 0
	}
	return min(s.FreeAt(), now.Mono.Add(s.Record.Spec.Renewed.Time().Add(s.Tenure).Sub(now.Wall)))
}

// take makes r the latest Record, and reports whether the Lease changed hands.
func (s *Sight) take(now clock.Instant, r Record, fallback time.Duration) (handed bool) {
	old, oldTerm := s.Record, s.Term
	if !r.Exists() && s.Known {
		// The holder may have renewed just before the deletion, so its time starts again.
		if old.Exists() {
			s.Record.Version, s.Record.UID, s.ChangedAt = 0, "", now
		}
		return false
	}
	if r.Notes[termNote] != old.Notes[termNote] {
		s.Term = readNote[Term](r.Notes, termNote)
	}
	changed := !s.Known || !old.Exists() || r.Spec != old.Spec
	tenure := r.tenure(s.Term, fallback)
	switch {
	case changed:
		s.ChangedAt, s.Renewed, s.Tenure = now, s.Known, tenure
	case s.Term.Released && s.Term.Nonce == oldTerm.Nonce && tenure == 0:
		s.Tenure = 0
	default:
		// Losing the note does not stop the job that it spoke of.
		s.Tenure = max(s.Tenure, tenure)
	}
	handed = !s.Known || r.Spec.Holder != old.Spec.Holder || r.Spec.Transitions != old.Spec.Transitions ||
		r.Spec.Acquired != old.Spec.Acquired
	if handed {
		s.HandedAt = now
	}
	if !s.Known || r.Notes[bidNote] != old.Notes[bidNote] {
		s.BidAt = now
	}
	s.Known, s.Record, s.Current = true, r, s.Term.describes(r.Spec)
	s.Waited = s.Waited || s.Tenure > 0
	s.newest = r.Version
	return handed
}
