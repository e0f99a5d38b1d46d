package election

import (
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// These are minimum times. On a slow link, each grows to a number of round trips.
const (
	// pendingReplyTimeout is how long a release waits for a request that is in flight.
	// After that it writes against the same version, and one of the two writes fails.
	pendingReplyTimeout = 250 * time.Millisecond
	pendingReplyTrips   = 2

	// lateReleaseTimeout is for releasing a Lease that has already expired, as after a freeze.
	lateReleaseTimeout = time.Second
	// undoTimeout is for releasing a Lease that was acquired but never used.
	undoTimeout = 3 * time.Second
	// releaseTrips allows for a request in flight, a conflict, a read and the write.
	releaseTrips = 5

	// withdrawTimeout is for removing a waiter's annotations, which only saves others a moment.
	withdrawTimeout = time.Second
	// withdrawTrips allows for waiting until the holder has renewed, and for losing two races to it.
	withdrawTrips = 16
)

// leave is one step of the Leaving phase.
func (e *Election) leave() {
	allFinished := true
	for _, t := range e.leases {
		finished := e.leaveLease(t)
		allFinished = allFinished && finished
	}
	if allFinished {
		e.status.Phase = Done
		e.requests = nil
		e.wakeAt = clock.Never
	}
}

// leaveLease releases a Lease if we hold it, and then removes what we wrote there as a waiter.
func (e *Election) leaveLease(t *tracker) (finished bool) {
	var outcome lease.Outcome
	if e.inTerm(t) {
		outcome = *e.outcome
	}
	timedOut := e.release(t, outcome)
	if timedOut && e.status.Err == nil {
		e.status.Err = unreleasedError(t)
	}
	if t.claim != nil {
		return false
	}
	limit := max(t.timing.Lease/2, withdrawTimeout)
	timeout := min(t.pace.TimeFor(withdrawTrips, withdrawTimeout), limit)
	return e.withdraw(t, e.leftAt.Add(timeout))
}

func unreleasedError(t *tracker) error {
	cause := t.requestErr()
	if cause == nil {
		cause = fmt.Errorf("no answer about Lease %q", t.name)
	}
	return fmt.Errorf("%w: %w", ErrUnreleased, cause)
}

// release takes the next step in ending a claim, and sets t.claim to nil when it is over.
// The claim must have no job: either it is not part of the term, or Leave has been called.
func (e *Election) release(t *tracker, outcome lease.Outcome) (timedOut bool) {
	c := t.claim
	if c == nil || c.state == taken {
		t.claim = nil
		return false
	}
	if !c.releasing {
		c.releasing = true
		c.releaseDeadline = e.releaseDeadline(t)
		t.pace.SendAt = 0
	}
	if e.now.Mono >= c.releaseDeadline {
		t.claim = nil
		return true
	}
	e.wakeBy(c.releaseDeadline)
	e.abandonSlowRequest(t)
	e.sendRelease(t, outcome)
	return false
}

// releaseDeadline lets the release of a term be retried until the Lease would expire anyway.
func (e *Election) releaseDeadline(t *tracker) clock.Instant {
	if !e.inTerm(t) {
		return e.now.Mono.Add(min(t.pace.TimeFor(releaseTrips, undoTimeout), t.timing.Lease))
	}
	expiry := t.claim.confirmed.Add(t.timing.Lease)
	return max(expiry, e.now.Mono.Add(t.pace.TimeFor(releaseTrips, lateReleaseTimeout)))
}

// abandonSlowRequest keeps a renewal that hangs from delaying the release.
func (e *Election) abandonSlowRequest(t *tracker) {
	if t.pending == nil || t.pending.purpose == toRelease {
		return
	}
	abandonAt := t.pending.sentAt.Add(t.pace.TimeFor(pendingReplyTrips, pendingReplyTimeout))
	if e.now.Mono < abandonAt {
		e.wakeBy(abandonAt)
		return
	}
	t.pending = nil
}

func (e *Election) sendRelease(t *tracker, outcome lease.Outcome) {
	t.pace.ReadAt = 0
	if t.pending != nil {
		return
	}
	e.catchUp(t)
	if t.pending != nil {
		t.pending.purpose = toRelease // This read is part of the release, so it must not be abandoned.
		return
	}
	if t.readyToSend(e.now.Mono) {
		next := t.claim.nextWrite(&t.seen)
		t.claim.removeUnansweredOffers(next.Annotations)
		Free(&next, outcome, e.now.Wall, e.features)
		e.write(t, toRelease, next)
	}
}

// Free turns r into a released Lease, or into a hold if a feature asks for one.
// The term's job must be gone.
func Free(r *lease.Record, outcome lease.Outcome, wall time.Time, features Feature) {
	lease.CloseAndRelease(*r, outcome, wall, features.Closing)
	holdLength := features.HoldAfter(r.Annotations)
	if holdLength > 0 && r.Spec.Holder != "" {
		lease.MakeHold(r, holdLength, wall)
	} else {
		lease.Vacate(r, wall)
	}
}

// withdraw takes the next step in removing what this candidate wrote as a waiter, such as its
// place in the queue. It is finished when nothing is left, or at the deadline.
func (e *Election) withdraw(t *tracker, deadline clock.Instant) (finished bool) {
	if t.withdrawn {
		return true
	}
	if t.isPending(toAmend) { // That write may add an annotation, so wait for its result.
		e.wakeBy(deadline)
		return e.now.Mono >= deadline
	}
	var amend lease.Amendment
	if t.requestErr() == nil && t.seen.Record.Exists() {
		amend = e.features.Withdraw(e.viewOf(t))
	}
	if amend == nil || e.now.Mono >= deadline {
		t.withdrawn = true
		return true
	}
	e.wakeBy(deadline)
	t.pace.ReadAt = 0
	if !t.mayAmend(e.now) {
		e.wakeBy(t.pace.RetryAt)
		e.keepWatching(t) // The next chance to write comes with the holder's next renewal.
		return false
	}
	e.catchUp(t)
	if t.readyToSend(e.now.Mono) {
		e.amend(t, amend)
	}
	return false
}
