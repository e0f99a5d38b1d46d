package lock

import (
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A Silence says whether a waiter faces a long wait for a holder that may be dead.
type Silence uint8

// The kinds of Silence, from the least to the most serious.
const (
	// NoSilence: there is no holder, the holder is alive, or the wait for it would be short.
	NoSilence Silence = iota
	// NoRenewalYet: the Lease has not been read, or its holder would be slow to expire and has not
	// been seen to renew. So the holder may have died before this candidate started.
	NoRenewalYet
	// LongSilence: the holder is silent, and is slow to expire.
	LongSilence
)

// A silenceTracker follows the Silence of one Lease.
type silenceTracker struct {
	// isSilent stays set until the spec changes. An outage or a deletion restarts the time from which
	// silence counts, but is no sign of life.
	isSilent bool
	spec     lease.Spec
}

// update returns the Lease's Silence. becameSilent is also set if the remaining wait is short.
func (s *silenceTracker) update(v election.View) (silence Silence, becameSilent bool) {
	if v.Record.Spec != s.spec {
		*s = silenceTracker{spec: v.Record.Spec}
	}
	if !s.isSilent && v.IsSilent() {
		s.isSilent = true
		becameSilent = true
	}
	switch {
	case !v.Known:
		return NoRenewalYet, false
	case !v.IsSlowToExpire():
		return NoSilence, becameSilent
	case s.isSilent:
		return LongSilence, becameSilent
	case !v.SeenToChange:
		return NoRenewalYet, false
	default:
		return NoSilence, false
	}
}
