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

// Present reads the clocks, for drivers.
func Present() Now { return Now{Mono: clock.Now(), Wall: time.Now().Round(0)} }

// Timing is a candidate's pace.
type Timing struct {
	Lease time.Duration // Whole seconds, 2 or more.
	Renew time.Duration // Without a renewal for this long, the term is lost.
	Retry time.Duration // Between renewals.
	// RideOut, if set, is the longest outage of the server that a job is to survive.
	RideOut time.Duration
}

// TimingFor scales the default 10s and 2s of a 15s Lease with the kill deadline.
func TimingFor(lease time.Duration) Timing {
	t := Timing{Lease: lease}
	t.Renew = (t.Kill() / 13 * 10).Round(time.Millisecond)
	t.Retry = (t.Renew / 5).Round(time.Millisecond)
	return t
}

// Kill is how long after a renewal was sent the job must be dead. client-go
// compares renewal times in whole seconds, so it can miss a second's worth;
// the fifteenth covers clock rates and the kill itself.
func (t Timing) Kill() time.Duration {
	return t.Lease - time.Second - t.Lease/15
}

// Stated is the Timing that the Lease shows to every elector. With RideOut, its renew deadline
// has one usual duration to spare: for the time since the last renewal, and for getting through again.
func (t Timing) Stated() Timing {
	if t.RideOut == 0 {
		return t
	}
	grace := t.Kill() - t.Renew
	long := Timing{Lease: ((t.RideOut + t.Lease + grace + time.Second) / 14 * 15).Truncate(time.Second) + time.Second, Retry: t.Retry}
	long.Renew = long.Kill() - grace
	return long
}

// Usual is the default duration, which subcommands go by.
const Usual = 15 * time.Second
