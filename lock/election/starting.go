package election

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

// Between an acquisition and its term, a Lease is held with no job. These rules
// keep a term from beginning only to be lost, and that time from going on for ever.

// A stall is a pause after an acquisition that did not lead to a term. It leaves the Lease to others.
type stall struct {
	why   error
	until clock.Instant
	times int
}

// usable reports whether a claim could still become a term.
func (e *Election) usable(t *tracker) bool {
	if t.claim.state != held {
		return false
	}
	if e.due(t.claim.confirmed.Add(t.timing.Renew)) {
		e.beginStall(t.trouble(), t)
		return false
	}
	return true
}

// lacksTime reports whether a term's first renewal would come too late, if it
// took as long as the last request. Such a Lease is renewed before the term
// begins, and so is one that has lost its note.
func (e *Election) lacksTime(t *tracker) bool {
	trip, c := t.pace.RoundTrip, t.claim
	if t.pending != nil && t.pending.purpose == acquiring {
		trip = e.now.Mono.Sub(t.pending.sentAt) // The watch was quicker than the reply.
	}
	sendAt := max(e.now.Mono, c.confirmed.Add(t.timing.Retry))
	return sendAt.Add(trip+trip/8) > c.confirmed.Add(t.timing.Renew) || !t.seen.Current
}

// stalls reports whether what is held should be given up, since it leads to no term.
func (e *Election) stalls(c choice) bool {
	if len(c.keep) == 0 {
		return false
	}
	last := slices.MaxFunc(c.keep, func(a, b *tracker) int { return cmp.Compare(a.claim.gainedAt, b.claim.gainedAt) })
	renewedInVain := c.complete && !slices.ContainsFunc(c.keep, func(t *tracker) bool { return t.claim.confirmed < last.claim.gainedAt })
	if !renewedInVain && !e.due(last.claim.gainedAt.Add(e.config.Timing.Renew)) {
		return false
	}
	e.beginStall(e.status.Trouble, last)
	return true
}

func (e *Election) beginStall(cause error, t *tracker) {
	if cause == nil {
		cause = lease.Refused(fmt.Errorf("a round trip of %v is too slow to renew within %v; raise --lease-duration",
			t.pace.RoundTrip.Round(time.Millisecond), t.timing.Renew))
	}
	if e.stall.why == nil {
		e.stall.times++
		e.stall.why = fmt.Errorf("%w: %w", ErrStalled, cause)
		e.stall.until = e.now.Mono.Add(t.pace.Patience(0, 2) + pacing.Stall(t.timing, e.stall.times))
	}
}
