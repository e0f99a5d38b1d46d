package pacing

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// When a server comes back, everyone notices at a different moment. These times keep that from deciding who leads.
const (
	// reconnectPause is the longest pause between a waiter's tries at a failing server.
	reconnectPause = 750 * time.Millisecond
	// Reconnect is how much later than one candidate another may notice that the server is back.
	Reconnect = time.Second
)

// FirstWord is how long after the server's return an unreleased Lease is left to its last holder.
// With a run under way that covers a request which hangs, since taking over could repeat work that has been done.
func FirstWord(timing lease.Timing, runs bool) time.Duration {
	if runs {
		return (&Pace{timing: timing, timeouts: 2}).WaiterTimeout() + Reconnect
	}
	return Reconnect + Reconnect/4
}

// An Outage times the failures of one kind of request.
type Outage struct{ since clock.Instant }

// Failed notes a request that was sent at the given time.
func (o *Outage) Failed(sentAt clock.Instant) {
	if o.since == 0 {
		o.since = sentAt
	}
}

// Ended notes an answer. It reports whether that ends an outage, and not a stray error.
func (o *Outage) Ended(now clock.Instant, timing lease.Timing) bool {
	since := o.since
	o.since = 0
	return since != 0 && now.Sub(since) >= min(timing.Retry/2, Reconnect)
}
