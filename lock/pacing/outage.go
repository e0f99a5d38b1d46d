package pacing

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// When a server comes back after an outage, each candidate notices at a different moment.
// The times in this file keep that from deciding who leads.

const (
	// maxReconnectDelay is the longest delay between requests to a failing server.
	maxReconnectDelay = 750 * time.Millisecond
	// ReconnectSpread is how much later than one candidate another may notice that the
	// server is back.
	ReconnectSpread = time.Second
)

// HolderHeadStart returns how long after an outage the waiters leave an unreleased Lease to
// its last holder. If that was running a key or a tick, taking over could repeat finished work,
// so the head start also covers a request of the holder's that hangs.
func HolderHeadStart(timing lease.Timing, hasUnrecordedRun bool) time.Duration {
	if !hasUnrecordedRun {
		return ReconnectSpread + ReconnectSpread/4
	}
	afterTimeouts := Pace{timing: timing, timeouts: 2}
	return afterTimeouts.WaiterTimeout() + ReconnectSpread
}

// An Outage measures how long one kind of request has been failing.
type Outage struct{ since clock.Instant }

// Failed records the failure of a request that was sent at the given time.
func (o *Outage) Failed(sentAt clock.Instant) {
	if o.since == 0 {
		o.since = sentAt
	}
}

// End records an answer. It reports whether the failures lasted long enough to count as an outage.
func (o *Outage) End(now clock.Instant, timing lease.Timing) (wasOutage bool) {
	since := o.since
	o.since = 0
	return since != 0 && now.Sub(since) >= min(timing.Retry/2, ReconnectSpread)
}
