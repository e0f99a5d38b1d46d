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

// Between an acquisition and the start of its term, a Lease is held without a job. The rules in
// this file keep a term from starting with too little time to renew, and keep the Lease from
// staying in that state forever. Safety depends only on the release of a lapsed claim; see exclusion.go.

// A stall is a time in which the candidate leaves the Lease to others, because it acquired the
// Lease and could not start a term. The usual cause is a slow or failing link.
type stall struct {
	// err is nil unless the candidate is stalled.
	err   error
	until clock.Instant
	// count is the number of stalls so far. Each lasts longer.
	count int
}

func (e *Election) beginStall(t *tracker, cause error) {
	if e.stall.err != nil {
		return
	}
	if cause == nil {
		cause = lease.Refused(fmt.Errorf("a round trip of %v is too slow to renew within %v; raise --lease-duration",
			t.pace.RoundTrip.Round(time.Millisecond), t.timing.Renew))
	}
	e.stall.count++
	e.stall.err = fmt.Errorf("%w: %w", ErrStalled, cause)
	timeToRelease := 2 * t.pace.RoundTrip
	e.stall.until = e.now.Mono.Add(timeToRelease + pacing.StallDelay(t.timing, e.stall.count))
}

func (e *Election) endStallIfOver() {
	if e.now.Mono >= e.stall.until {
		e.stall.err = nil
	}
	e.wakeBy(e.stall.until)
}

// releaseIfUnusable starts or continues the release of an acquisition that cannot become a term,
// because someone has changed the spec or the renew deadline has already passed.
func (e *Election) releaseIfUnusable(t *tracker) {
	if !t.wasAcquired() && !t.isReleasing() {
		return
	}
	if t.claimIs(held) && !t.isReleasing() {
		if !t.claim.hasLapsed {
			e.wakeBy(t.claim.confirmed.Add(t.timing.Renew))
			return
		}
		e.beginStall(t, t.requestErr())
	}
	e.release(t, lease.Outcome{})
}

// canRenewInTime reports whether a term on these Leases could confirm its first renewal before
// the deadline. If not, they are renewed once before the term begins. That renewal also restores
// the term's annotation if someone has removed it.
func (e *Election) canRenewInTime(leases []*tracker) bool {
	for _, t := range leases {
		trip := t.pace.RoundTrip
		if t.isPending(toAcquire) { // The watch confirmed the acquisition before the reply came.
			trip = e.now.Mono.Sub(t.pending.sentAt)
		}
		sendAt := max(e.now.Mono, t.claim.confirmed.Add(t.timing.Retry))
		answerAt := sendAt.Add(trip + trip/8)
		if answerAt > t.claim.confirmed.Add(t.timing.Renew) || !t.seen.TermIsCurrent {
			return false
		}
	}
	return true
}

// dropIfStalled changes the decision to release everything, if holding on leads to no term. That is
// so if a renewal did not help, or nothing has been acquired for a whole renew deadline.
func (e *Election) dropIfStalled(d decision) decision {
	if len(d.keep) == 0 {
		return d
	}
	newest := slices.MaxFunc(d.keep, func(a, b *tracker) int {
		return cmp.Compare(a.claim.acquiredAt, b.claim.acquiredAt)
	})
	acquiredAt := newest.claim.acquiredAt
	awaitsRenewal := slices.ContainsFunc(d.keep, func(t *tracker) bool { return t.claim.confirmed < acquiredAt })
	renewalDidNotHelp := d.complete && !awaitsRenewal
	deadline := acquiredAt.Add(e.config.Timing.Renew)
	if !renewalDidNotHelp && e.now.Mono < deadline {
		e.wakeBy(deadline)
		return d
	}
	e.beginStall(newest, e.status.RequestErr)
	return d.droppingAll()
}
