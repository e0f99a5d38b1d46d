// Package pacing says when a candidate may send a request, and how long to wait
// for the answer. It can only delay: nothing here lets a job start or run longer.
package pacing

import (
	"errors"
	"math/rand/v2"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

const (
	// firstPause follows a failed request, and doubles with each further one.
	firstPause = 25 * time.Millisecond
	// watchLag is how long the loser of a race waits for its watch to say who
	// won. A read from every loser would double the load of a crowd.
	watchLag = 500 * time.Millisecond
	// maxTimeout is longer than anyone would wait for one answer.
	maxTimeout = 30 * time.Second
	// backoffTrips is the first back-off, in round trips.
	backoffTrips = 6
	// connectTrips is what a request may take on a new connection, with some to spare.
	connectTrips = 5
)

// A Pace is what one candidate has learnt about its requests for one Lease.
type Pace struct {
	timing lease.Timing
	random *rand.Rand

	// SendAt is when the next read or write may go.
	SendAt clock.Instant
	// ReadAt is when to read a Lease that is known to have changed.
	ReadAt clock.Instant
	// RetryAt is when a waiter that has lost a race may try again.
	RetryAt clock.Instant
	// RoundTrip is how long the last answer took.
	RoundTrip time.Duration
	// Jitter lies in [0, 1), and is drawn anew whenever the Lease changes hands.
	Jitter float64
	// Backoff is the time over which the losers of a race spread their next tries.
	Backoff time.Duration

	// These count in a row.
	failures, timeouts, conflicts int

	Watch
}

// New returns the Pace of a candidate that has sent nothing.
func New(timing lease.Timing, random *rand.Rand) Pace { return Pace{timing: timing, random: random} }

// usualTimeout leaves a holder room for more tries after a renewal that hangs.
func (p *Pace) usualTimeout() time.Duration { return (p.timing.Renew - p.timing.Retry) / 2 }

// WaiterTimeout grows while requests time out, so that a slow link gets its handshake done.
func (p *Pace) WaiterTimeout() time.Duration {
	first := max(min(p.usualTimeout(), 10*time.Second), time.Second, 2*p.RoundTrip)
	return min(first<<min(p.timeouts, 2), maxTimeout)
}

// HolderTimeout shrinks after a timeout instead. A connection that was opened
// during an outage may stay dead, so the time that is left is split over several.
func (p *Pace) HolderTimeout(left time.Duration) time.Duration {
	if p.timeouts == 0 {
		return max(p.usualTimeout(), 2*p.RoundTrip)
	}
	return max(min(left/3, p.WaiterTimeout()), p.timing.Retry/4, connectTrips*p.RoundTrip)
}

// Answered notes a reply of any kind. With untroubled set, nothing is failing any more.
func (p *Pace) Answered(took time.Duration, untroubled bool) {
	p.RoundTrip, p.timeouts = took, 0
	if untroubled {
		p.failures = 0
	}
}

// Wrote notes a write that was stored.
func (p *Pace) Wrote() { p.conflicts, p.Backoff = 0, 0 }

// LostRace notes a waiter's write that another beat. The more wrote at once, the
// longer the answer took, so the back-off starts from the round trip.
func (p *Pace) LostRace(now clock.Instant) {
	p.Backoff = min(max(p.Backoff*7/4, backoffTrips*p.RoundTrip, time.Millisecond), MaxBackoff(p.timing))
	p.RetryAt = now.Add(time.Duration(float64(p.Backoff) * p.random.Float64()))
}

// MaxBackoff is also the longest that a waiter without a watch goes between reads.
func MaxBackoff(timing lease.Timing) time.Duration { return 3 * timing.Retry }

// FellBehind notes a conflict with a change that has not been seen. A waiter gives its watch time to bring it.
func (p *Pace) FellBehind(now clock.Instant, waiting bool) {
	p.ReadAt = now
	if waiting && !p.Polling {
		p.ReadAt = now.Add(min(watchLag, p.timing.Retry))
	}
	// Losing to unseen changes again and again must not become a busy loop.
	p.conflicts++
	if p.conflicts > 3 {
		p.SendAt = now.Add(p.backoff(p.conflicts-3, p.timing.Retry/4))
	}
}

// WaiterFailed pauses briefly, so that a server that is back is soon noticed.
func (p *Pace) WaiterFailed(now clock.Instant, err error, timedOut bool) {
	p.failed(now, err, timedOut, min(p.timing.Retry, reconnectPause), p.timing.Lease)
}

// HolderFailed pauses less, and leaves time for a last try.
func (p *Pace) HolderFailed(now clock.Instant, err error, timedOut bool, left time.Duration) {
	p.failed(now, err, timedOut, min(p.timing.Retry/4, reconnectPause), left/2)
}

func (p *Pace) failed(now clock.Instant, err error, timedOut bool, limit, throttleLimit time.Duration) {
	p.failures++
	if timedOut {
		p.timeouts++
	}
	p.SendAt = now.Add(max(p.backoff(p.failures, limit), throttle(err, throttleLimit)))
}

func (p *Pace) backoff(failures int, limit time.Duration) time.Duration {
	pause := min(firstPause<<min(failures-1, 20), limit)
	return pause/2 + time.Duration(float64(pause/2)*p.random.Float64())
}

func throttle(err error, limit time.Duration) time.Duration {
	throttled, _ := errors.AsType[lease.ThrottledError](err)
	return min(throttled.Pause, limit)
}

// ChangedHands notes a new holder, or none.
func (p *Pace) ChangedHands() { p.Jitter = p.random.Float64() }

// Patience is at least the given time, and enough for so many round trips.
func (p *Pace) Patience(least time.Duration, trips int) time.Duration {
	return max(least, time.Duration(trips)*p.RoundTrip)
}

// Stall is how long to leave a Lease to others after acquiring it in vain so many times in a row.
func Stall(timing lease.Timing, times int) time.Duration {
	if times == 1 {
		return timing.Retry
	}
	return timing.Lease << min(times-2, 2)
}
