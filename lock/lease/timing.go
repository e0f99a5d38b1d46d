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
// the last renewal and for reconnecting.
func (t Timing) Stated() Timing {
	if t.RideOut == 0 {
		return t
	}
	grace := t.Kill() - t.Renew
	kill := t.RideOut + t.Lease + grace
	duration := (kill + time.Second) / 14 * 15 // The inverse of Kill.
	long := Timing{Lease: duration.Truncate(time.Second) + time.Second, Retry: t.Retry}
	long.Renew = long.Kill() - grace
	return long
}

// DefaultDuration is the default lease duration. Subcommands use it too.
const DefaultDuration = 15 * time.Second
