// Package pacing decides when a candidate may send a request, and how long it waits for the
// answer. It can only delay: nothing here lets a job start sooner or run longer.
//
// Read pacing.go first. watch.go schedules watches and reads, outage.go has the head starts
// after an outage, and waiters.go keeps waiters' writes out of the holder's way.
package pacing

import (
	"errors"
	"math/rand/v2"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

const (
	// firstRetryDelay follows a failed request. It doubles with each further failure.
	firstRetryDelay = 25 * time.Millisecond
	// watchLag is how long the loser of a race waits for its watch to report the winning
	// write. A read from every loser would double the load on the server.
	watchLag = 500 * time.Millisecond
	// maxTimeout is longer than anyone would wait for one answer.
	maxTimeout = 30 * time.Second
	// backoffTrips is the first back-off after a lost race, in round trips.
	backoffTrips = 6
	// connectTrips is how many round trips a request may need on a new connection.
	connectTrips = 5
	// promptConflicts is how many conflicts in a row are retried without a delay.
	promptConflicts = 3
	// idleRatio is how many times longer than the last term a Lease may stay free before the
	// waiters shorten their back-off. A lower value causes more conflicts, and a higher one more idling.
	idleRatio = 4
)

// A Pace holds what one candidate has learned from its requests for one Lease.
type Pace struct {
	timing lease.Timing
	random *rand.Rand

	// SendAt is the earliest time for the next read or write. Failures push it back.
	SendAt clock.Instant
	// ReadAt is the earliest time to read a Lease that is known to have changed.
	ReadAt clock.Instant
	// RetryAt is the earliest time for a waiter that lost a race to write annotations again.
	RetryAt clock.Instant
	// RoundTrip is how long the last answer took.
	RoundTrip time.Duration
	// Jitter is a random number in [0, 1), drawn again whenever the holder changes.
	Jitter float64
	// Backoff is the time over which the losers of a race spread their next writes.
	// It is zero until a race is lost, and again after a successful write.
	Backoff time.Duration

	// lastTerm is how long the last holder kept the Lease, or 0 if that was not watched.
	lastTerm time.Duration

	// These count consecutive events.
	failures  int
	timeouts  int
	conflicts int

	Watch
}

// New returns the Pace of a candidate that has sent nothing.
func New(timing lease.Timing, random *rand.Rand) Pace {
	return Pace{timing: timing, random: random}
}

// usualTimeout leaves a holder time for further renewals after one that hangs.
func (p *Pace) usualTimeout() time.Duration { return (p.timing.Renew - p.timing.Retry) / 2 }

// WaiterTimeout grows while requests time out, so that a slow link can finish its handshake.
func (p *Pace) WaiterTimeout() time.Duration {
	usual := min(p.usualTimeout(), 10*time.Second)
	first := max(usual, time.Second, 2*p.RoundTrip)
	return min(first<<min(p.timeouts, 2), maxTimeout)
}

// HolderTimeout shrinks after a timeout. A connection that was opened during an outage may
// stay dead, so the time left until the renew deadline is split among several connections.
func (p *Pace) HolderTimeout(left time.Duration) time.Duration {
	if p.timeouts == 0 {
		return max(p.usualTimeout(), 2*p.RoundTrip)
	}
	share := min(left/3, p.WaiterTimeout())
	return max(share, p.timing.Retry/4, connectTrips*p.RoundTrip)
}

// TimeFor returns the time for a number of round trips, but no less than minimum.
func (p *Pace) TimeFor(trips int, minimum time.Duration) time.Duration {
	return max(minimum, time.Duration(trips)*p.RoundTrip)
}

// Answered records a reply, whether a success or a conflict.
func (p *Pace) Answered(took time.Duration) {
	p.RoundTrip = took
	p.timeouts = 0
}

// Recovered records that neither reads nor writes are failing.
func (p *Pace) Recovered() { p.failures = 0 }

// Wrote records a write that was stored.
func (p *Pace) Wrote() {
	p.conflicts = 0
	p.Backoff = 0
}

// HolderChanged records that the Lease has a new holder, or none.
func (p *Pace) HolderChanged() { p.Jitter = p.random.Float64() }

// SawTermEnd records how long the last holder was seen to keep the Lease.
func (p *Pace) SawTermEnd(lasted time.Duration) { p.lastTerm = lasted }

// SawIdleEnd records how long the Lease stayed free until someone acquired it. The back-off is
// for keeping many waiters apart. If none of them wrote for a long time, only few are left, so it
// is halved. Otherwise the last waiters of a burst would leave the Lease unused for seconds.
func (p *Pace) SawIdleEnd(lasted time.Duration) {
	if p.lastTerm > 0 && lasted > idleRatio*p.lastTerm {
		p.Backoff /= 2
	}
}

// LostRace records that someone else's write defeated a waiter's. The more waiters write
// together, the longer the answer takes, so the back-off starts from the round trip.
func (p *Pace) LostRace(now clock.Instant) {
	grown := max(p.Backoff*7/4, backoffTrips*p.RoundTrip, time.Millisecond)
	p.Backoff = min(grown, MaxBackoff(p.timing))
	p.RetryAt = now.Add(p.randomPartOf(p.Backoff))
}

// MaxBackoff is also the longest time between the reads of a waiter without a watch.
func MaxBackoff(timing lease.Timing) time.Duration { return 3 * timing.Retry }

// FellBehind records a conflict with a change that the candidate has not seen yet.
// A holder reads immediately, but a waiter first gives its watch time to report the change.
func (p *Pace) FellBehind(now clock.Instant, isWaiter bool) {
	p.ReadAt = now
	if isWaiter && !p.Polling {
		p.ReadAt = now.Add(min(watchLag, p.timing.Retry))
	}
	p.conflicts++
	if p.conflicts > promptConflicts { // Repeated conflicts must not become a busy loop.
		p.SendAt = now.Add(p.retryDelay(p.conflicts-promptConflicts, p.timing.Retry/4))
	}
}

// WaiterFailed records a waiter's failed request. The delay stays short, so that the waiter
// soon notices when the server is back.
func (p *Pace) WaiterFailed(now clock.Instant, err error, timedOut bool) {
	p.countFailure(timedOut)
	delay := p.retryDelay(p.failures, min(p.timing.Retry, maxReconnectDelay))
	p.SendAt = now.Add(max(delay, requestedDelay(err, p.timing.Lease)))
}

// HolderFailed records a holder's failed request. The delay is shorter than a waiter's,
// and leaves part of the time until the renew deadline for a last request.
func (p *Pace) HolderFailed(now clock.Instant, err error, timedOut bool, left time.Duration) {
	p.countFailure(timedOut)
	delay := p.retryDelay(p.failures, min(p.timing.Retry/4, maxReconnectDelay))
	p.SendAt = now.Add(max(delay, requestedDelay(err, left/2)))
}

func (p *Pace) countFailure(timedOut bool) {
	p.failures++
	if timedOut {
		p.timeouts++
	}
}

// retryDelay doubles with each failure up to the limit. Half of it is random.
func (p *Pace) retryDelay(failures int, limit time.Duration) time.Duration {
	delay := min(firstRetryDelay<<min(failures-1, 20), limit)
	return delay/2 + p.randomPartOf(delay/2)
}

func (p *Pace) randomPartOf(d time.Duration) time.Duration {
	return time.Duration(float64(d) * p.random.Float64())
}

// requestedDelay returns the delay that a throttling server has asked for, up to the limit.
func requestedDelay(err error, limit time.Duration) time.Duration {
	throttled, _ := errors.AsType[lease.ThrottledError](err)
	return min(throttled.Delay, limit)
}

// StallDelay returns how long to leave a Lease to others, after acquiring it a number of
// times in a row without being able to start a term.
func StallDelay(timing lease.Timing, times int) time.Duration {
	if times == 1 {
		return timing.Retry
	}
	return timing.Lease << min(times-2, 2)
}
