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
	// releaseTrips allows for a request under way, a conflict, a read and the write.
	releaseTrips = 5
)

// A release is the end of a claim. It is tried until the Lease would expire anyway.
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
		done = t.claim == nil && e.withdraw(t, e.leftAt.Add(withdrawPatience)) && done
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
		c.release = &release{e.now.Mono.Add(t.pace.Patience(min(undoPatience, t.timing.Lease), releaseTrips))}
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
	if t.pace.ReadAt = 0; e.mayWrite(t) {
		next := c.next(&t.seen)
		e.free(&next, outcome)
		e.request(t, Write, releasing, next)
	} else if idle && t.pending != nil {
		t.pending.purpose = releasing // This read is part of the release: give it its time.
	}
	return false
}

// free turns r into a release. The hooks may have it keep the holder's name there for a time.
func (e *Election) free(r *lease.Record, outcome lease.Outcome) {
	lease.Close(*r, outcome, e.now.Wall, e.config.Hooks.Closing, func(t *lease.TermNote) { t.Released = true })
	if d := e.config.Hooks.Reserving(r.Notes); d > 0 && r.Spec.Holder != "" {
		lease.Reserve(r, d, e.now.Wall)
	} else {
		e.vacate(r)
	}
}

// vacate leaves the holder absent, because Java clients wait out an empty one, and the duration 1 for those that wait anyway.
func (e *Election) vacate(r *lease.Record) {
	r.Spec.Holder, r.Spec.Seconds, r.Spec.Renewed = "", 1, lease.StampOf(e.now.Wall)
}

// withdraw works towards taking back a waiter's notes, until the given time, and reports whether that is over.
func (e *Election) withdraw(t *tracker, until clock.Instant) (over bool) {
	var amend func(lease.Notes)
	if t.withdrawn || t.pending != nil && t.pending.purpose == amending {
		return t.withdrawn || e.due(until)
	} else if t.trouble() == nil && t.seen.Record.Exists() {
		amend = e.config.Hooks.Leaving(e.View(t.index))
	}
	if t.withdrawn = amend == nil || e.due(until); t.withdrawn {
		return true
	}
	if t.pace.ReadAt = 0; !e.mayAmend(t) {
		e.keepWatching(t) // For the next renewal, after which there is room.
	} else if e.mayWrite(t) {
		e.amend(t, amend)
	}
	return false
}
