package election

import (
	"errors"
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// This file helps features that limit how long a candidate waits.

// An Occupancy says what is known about whoever keeps a Lease from being available.
type Occupancy uint8

// The kinds of Occupancy.
const (
	// Vacant: the Lease is available, or has not been read yet.
	Vacant Occupancy = iota
	// Unverified: it was held, but the server has not confirmed that recently.
	Unverified
	// Occupied: it has a live holder, a hold or a pause.
	Occupied
	// LooksAbandoned: the holder is dead, or its clock is wrong. Only waiting shows which.
	LooksAbandoned
)

// maxAbandonedTenure is the longest duration that is worth waiting out for a holder that looks dead.
const maxAbandonedTenure = 24 * time.Hour

// Occupancy ignores what was last confirmed before the given time, so that a silent server is not
// mistaken for a busy Lease.
func (v View) Occupancy(since clock.Instant) Occupancy {
	v = v.decidingView()
	switch {
	case !v.Known || !v.Unavailable():
		return Vacant
	case v.ConfirmedAt < since && v.ChangedAt < since:
		return Unverified
	case v.Paused() || v.Hold() == OthersHold:
		return Occupied
	case v.Record.LooksLive(v.ShortTenure(), v.Now.Wall) || v.SeenToChange && v.ChangedAt >= since:
		return Occupied
	case v.Tenure > maxAbandonedTenure:
		return Occupied
	default:
		return LooksAbandoned
	}
}

// decidingView returns the View of the one Lease that keeps this candidate waiting. If both a pool and
// a slot are held, that is the pool.
func (v View) decidingView() View {
	blocker := v.excluder
	v.excluder = nil
	if blocker == nil || !blocker.Unavailable() {
		return v
	}
	if v.isSlot || !v.Unavailable() {
		return *blocker
	}
	return v
}

// Busy returns the error for a candidate that will wait no longer. It wraps [ErrBusy].
func (v View) Busy() error {
	v = v.decidingView()
	state := v.Record.Describe()
	if v.Paused() {
		state = v.Pause.Description
	}
	return fmt.Errorf("%w: Lease %q is %s", ErrBusy, v.Name, state)
}

// RetryFor is the advice while requests are failing. It gives up once the limit has passed since the
// Election began, but never within its first lease duration.
func (v View) RetryFor(limit time.Duration) Advice {
	limit = max(limit, v.Timing.Lease)
	end := v.Began.Add(limit)
	if v.Now.Mono < end {
		return Advice{AskAgain: end}
	}
	err := fmt.Errorf("still failing after %v: %w", limit, v.RequestErr)
	if !errors.Is(err, lease.ErrRefused) {
		err = fmt.Errorf("%w; check the server and the network", err)
	}
	return Advice{GiveUp: err}
}
