package election

import (
	"errors"
	"math"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A peer may take a Lease after its holder's short duration, but not within that time of a promise.

// A Question asks a standby for a promise. The answer that gives one repeats it.
type Question struct {
	Lease string `json:"lease"`
	// Term is the holder's nonce, and Peer the standby's ID.
	Term string `json:"term"`
	Peer string `json:"peer"`
	// Challenge cannot be guessed, or a promise could be collected early and handed in late.
	Challenge string `json:"challenge"`
}

// Why there is no promise.
var (
	ErrStranger    = errors.New("another process answers there, as after a restart")
	ErrUnknownTerm = errors.New("it does not see this term on the Lease")
	ErrTakingOver  = errors.New("it is taking over")
	ErrForged      = errors.New("the answer is not a promise of its own to this question")
)

// A Standing says whether a candidate is a peer of the term that it sees.
type Standing struct {
	Admitted bool
	// PromisedAt is the time of its last promise about this Lease, to any term.
	PromisedAt clock.Instant

	nonce string
	short time.Duration
	// highest is the greatest number of a list that has been seen in this term. One below least is ignored.
	highest, least uint64
}

// update follows each change of the Observation.
func (s *Standing) update(o *Observation, candidate string) {
	if o.Term.Nonce != s.nonce && o.Term.Nonce != "" {
		*s = Standing{PromisedAt: s.PromisedAt, nonce: o.Term.Nonce}
	}
	s.short = max(s.short, o.Term.ShortDuration())
	if o.Peers.Nonce == s.nonce {
		s.highest = max(s.highest, o.Peers.Number)
	}
	switch {
	case !o.Record.Exists():
		s.least = max(s.least, s.highest+1) // Only the holder can write a higher one.
	case !o.Current && o.Term.Nonce != "":
		s.least = math.MaxUint64 // The term is over, and only a restore can bring it back.
	default:
		s.least = max(s.least, s.highest)
	}
	s.Admitted = o.Peers.Number >= s.least && o.Peers.Admits(candidate, o.Term, o.Record.Spec)
}

// mayTakeAt is when a peer may take a Lease whose spec it first saw at the given time.
func (s *Standing) mayTakeAt(changedAt clock.Instant) clock.Instant {
	if !s.Admitted {
		return clock.Never
	}
	return max(changedAt, s.PromisedAt).Add(s.short)
}

// Promise answers a holder's Question. If the error is nil, the promise binds this candidate, whether or not it arrives.
func (e *Election) Promise(now lease.Now, q Question) error {
	index := slices.Index(e.config.Elector.names, q.Lease)
	if q.Peer != e.config.ID || index < 0 {
		return ErrStranger
	}
	switch t := e.leases[index]; {
	case !t.seen.Record.Exists() || !t.seen.Current || t.seen.Term.Nonce != q.Term:
		return ErrUnknownTerm
	case t.bidOn == t.seen.Record.Version: // That write may still land, even if it has been given up.
		return ErrTakingOver
	case t.withholds:
		return ErrTakingOver
	default:
		t.seen.Standing.PromisedAt = now.Mono
		return nil
	}
}
