package lease

import (
	"time"

	"leaderexec/internal/clock"
)

// Now is one moment on both clocks. Only Mono decides who may run.
type Now struct {
	Mono clock.Instant
	Wall time.Time
}

// ReadClocks reads both clocks. The rules never call it: their drivers pass the time in.
func ReadClocks() Now { return Now{Mono: clock.Now(), Wall: time.Now().Round(0)} }

// Timing holds a candidate's durations.
type Timing struct {
	Lease time.Duration // Whole seconds, 2 or more.
	Renew time.Duration // Without a renewal for this long, the term is lost.
	Retry time.Duration // Between renewals.
	// RideOut, if set, is the longest outage of the server that a job is to survive.
	RideOut time.Duration
	// Grows limits that outage to the age of the term too, as with --ride-out auto.
	Grows bool
}

// TimingFor derives the other durations from the Lease's. A 15s Lease gets 10s and 2s,
// and both scale with the kill deadline.
func TimingFor(lease time.Duration) Timing {
	t := Timing{Lease: lease}
	t.Renew = (t.Kill() / 13 * 10).Round(time.Millisecond)
	t.Retry = (t.Renew / 5).Round(time.Millisecond)
	return t
}

// Kill returns how long after a renewal was sent the job must be dead. It leaves one second
// because client-go compares renewal times in whole seconds, and a fifteenth for differences
// in clock rate and for the kill itself.
func (t Timing) Kill() time.Duration {
	return t.Lease - time.Second - t.Lease/15
}

// Stated returns the Timing that the Lease shows to other electors. With RideOut it is longer:
// the renew deadline covers the outage plus one usual duration, which allows for the time since
// the last renewal and for reconnecting. With Grows it is the most that a term may state.
func (t Timing) Stated() Timing {
	if t.RideOut == 0 {
		return t
	}
	kill := t.RideOut + t.Lease + t.grace()
	duration := (kill + time.Second) / 14 * 15 // The inverse of Kill.
	return t.Stating(duration.Truncate(time.Second) + time.Second)
}

// StatedAt returns the Timing that a term of the given age states. It never shrinks with age.
func (t Timing) StatedAt(age time.Duration) Timing {
	if t.Grows {
		t.RideOut = min(t.RideOut, t.stepAfter(age))
	}
	return t.Stated()
}

// stepAfter rounds an age up, so that most renewals leave the duration as it is. A step is a third
// of the usual duration at first, and later a quarter of the age.
func (t Timing) stepAfter(age time.Duration) time.Duration {
	smallest := t.Lease / 3
	step := smallest
	for step <= age && step < t.RideOut {
		step += max(smallest, step/4)
	}
	return step
}

// Stating returns the Timing of a write that states the given duration.
func (t Timing) Stating(duration time.Duration) Timing {
	stated := Timing{Lease: duration, Retry: t.Retry}
	stated.Renew = stated.Kill() - t.grace()
	return stated
}

// grace is the time between the stop signal and SIGKILL when a term is lost.
func (t Timing) grace() time.Duration { return t.Kill() - t.Renew }

// AutoRideOut is the longest outage that --ride-out auto survives.
const AutoRideOut = 5 * time.Minute

// DefaultDuration is the default lease duration. Subcommands use it too.
const DefaultDuration = 15 * time.Second
