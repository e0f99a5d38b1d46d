package pacing

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

const (
	// watchAfter keeps a new holder's watch out of the way of the job's start. A
	// watch begins with the current state, so nothing is missed.
	watchAfter = 25 * time.Millisecond
	// pollingLeases is after how many lease durations a refused watch is tried again.
	pollingLeases = 8
	// reportPatience is far longer than a watch needs, unless something on the way buffers it.
	reportPatience = time.Second
)

// Watch is the part of a Pace that plans watches.
type Watch struct {
	// WatchAt is when the next may start.
	WatchAt clock.Instant
	// Polling is set from a watch's refusal until one works.
	Polling bool

	watchFailures int
}

// WatchEnded plans the next watch, after one that lasted the given time.
func (p *Pace) WatchEnded(now clock.Instant, lasted time.Duration, err error) {
	if lease.Incurable(err) {
		p.Polling, p.WatchAt = true, now.Add(pollingLeases*p.timing.Lease)
		return
	}
	if lasted > p.timing.Retry {
		p.watchFailures = 0
	}
	p.watchFailures++
	p.WatchAt = now.Add(max(p.backoff(p.watchFailures, p.timing.Retry), throttle(err, p.timing.Lease)))
}

// ReportPatience is how long a watch may take to report what a reply has shown.
func (p *Pace) ReportPatience() time.Duration { return p.Patience(reportPatience, 2*connectTrips) }

// TermBegan puts off the holder's watch for a moment.
func (p *Pace) TermBegan(now clock.Instant) { p.WatchAt = max(p.WatchAt, now.Add(watchAfter)) }

// Silence is how long a waiter goes without news before it reads. A live holder
// renews well within it, so silence means that it or the watch is dead.
func (p *Pace) Silence(watching, eager bool, tenure time.Duration) time.Duration {
	switch {
	case !watching && eager:
		return p.timing.Retry / 4
	case !watching:
		return p.timing.Retry
	case tenure == 0:
		tenure = p.timing.Lease
	}
	return min(tenure/5*2, time.Minute)
}
