package election

import (
	"cmp"
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// Each of these times grows with the round trip.
const (
	// replyPatience is how long a release waits for a request that is under way.
	// After that it writes against the same version, and one of the two fails.
	replyPatience = 250 * time.Millisecond
	// lastTry is what a release gets when the Lease has already expired, as after a freeze.
	lastTry = time.Second
	// undoPatience bounds the undoing of an acquisition that started nothing.
	undoPatience = 3 * time.Second
	// withdrawPatience bounds taking back a waiter's notes, which only saves others a moment.
	withdrawPatience = time.Second
	// withdrawTrips allows for waiting until the holder has renewed, and for losing two races to its renewals.
	withdrawTrips = 16
	// releaseTrips allows for a request under way, a conflict, a read and the write.
	releaseTrips = 5
)

// A release is the end of a claim. It is tried for one lease duration from the last renewal.
type release struct{ giveUpAt clock.Instant }

// leave is the Leaving phase.
func (e *Election) leave() {
	done := true
	for _, t := range e.leases {
		var outcome lease.Outcome
		if e.inTerm(t) {
			outcome = *e.outcome
		}
		if gaveUp := e.release(t, outcome); gaveUp && e.status.Err == nil {
			e.status.Err = fmt.Errorf("%w: %w", ErrUnreleased, cmp.Or(t.trouble(), fmt.Errorf("no answer about Lease %q", t.name)))
		}
		patience := min(t.pace.Patience(withdrawPatience, withdrawTrips), max(t.timing.Lease/2, withdrawPatience))
		done = t.claim == nil && e.withdraw(t, e.leftAt.Add(patience)) && done
	}
	if done {
		e.status.Phase, e.requests, e.wakeAt = Done, nil, clock.Never
	}
}

// release works towards the end of a claim that has no job: one outside the term, or any after Leave.
func (e *Election) release(t *tracker, outcome lease.Outcome) (gaveUp bool) {
	c := t.claim
	if c == nil || c.state == taken {
		t.claim = nil
		return false
	}
	if c.release == nil {
		c.release = &release{e.now.Mono.Add(min(t.pace.Patience(undoPatience, releaseTrips), t.timing.Lease))}
		if e.inTerm(t) {
			c.release.giveUpAt = max(c.confirmed.Add(t.timing.Lease), e.now.Mono.Add(t.pace.Patience(lastTry, releaseTrips)))
		}
		t.pace.SendAt = 0
	}
	if e.due(c.release.giveUpAt) {
		t.claim = nil
		return true
	}
	if p := t.pending; p != nil && p.purpose != releasing && e.due(p.sentAt.Add(t.pace.Patience(replyPatience, 2))) {
		t.pending = nil
	}
	idle := t.pending == nil
	t.pace.ReadAt = 0
	if e.mayWrite(t) {
		next := c.next(&t.seen)
		Free(&next, outcome, e.now.Wall, e.config.Features)
		e.request(t, Write, releasing, next)
	} else if idle && t.pending != nil {
		t.pending.purpose = releasing // This read is part of the release: give it its time.
	}
	return false
}

// Free turns r into a release, or into a hold if the hooks ask for one. Its term's job must be gone.
func Free(r *lease.Record, outcome lease.Outcome, wall time.Time, hooks Feature) {
	lease.CloseAndRelease(*r, outcome, wall, hooks.Closing)
	if d := hooks.HoldAfter(r.Notes); d > 0 && r.Spec.Holder != "" {
		lease.MakeHold(r, d, wall)
	} else {
		lease.Vacate(r, wall)
	}
}

// withdraw works towards taking back a waiter's notes, until the given time, and reports whether that is over.
func (e *Election) withdraw(t *tracker, until clock.Instant) (over bool) {
	var amend lease.Amendment
	if t.withdrawn || t.pending != nil && t.pending.purpose == amending {
		return t.withdrawn || e.due(until)
	} else if t.trouble() == nil && t.seen.Record.Exists() {
		amend = e.config.Features.Leaving(e.View(t.index))
	}
	t.withdrawn = amend == nil || e.due(until)
	if t.withdrawn {
		return true
	}
	t.pace.ReadAt = 0
	if !e.mayAmend(t) {
		e.keepWatching(t) // For the next renewal, after which there is room.
	} else if e.mayWrite(t) {
		e.amend(t, amend)
	}
	return false
}
