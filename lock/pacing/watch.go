package pacing

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

const (
	// holderWatchDelay keeps a new holder's watch out of the way of the job's start.
	// A watch begins with the current state, so nothing is missed.
	holderWatchDelay = 25 * time.Millisecond
	// pollingLeases is the number of lease durations after which a refused watch is tried again.
	pollingLeases = 8
	// minReportTimeout is far longer than a watch needs, unless a proxy buffers it.
	minReportTimeout = time.Second
)

// Watch is the part of a Pace that schedules watches.
type Watch struct {
	// WatchAt is the earliest time to start the next watch.
	WatchAt clock.Instant
	// Polling is set from the refusal of a watch until another one works.
	Polling bool

	watchFailures int
}

// WatchEnded schedules the next watch, after one that lasted the given time.
func (p *Pace) WatchEnded(now clock.Instant, lasted time.Duration, err error) {
	if lease.Incurable(err) {
		p.Polling = true
		p.WatchAt = now.Add(pollingLeases * p.timing.Lease)
		return
	}
	if lasted > p.timing.Retry {
		p.watchFailures = 0
	}
	p.watchFailures++
	delay := p.retryDelay(p.watchFailures, p.timing.Retry)
	p.WatchAt = now.Add(max(delay, requestedDelay(err, p.timing.Lease)))
}

// ReportTimeout returns how long a watch may take to report a version that a reply has shown.
func (p *Pace) ReportTimeout() time.Duration { return p.TimeFor(2*connectTrips, minReportTimeout) }

// TermBegan delays the holder's watch for a moment.
func (p *Pace) TermBegan(now clock.Instant) {
	p.WatchAt = max(p.WatchAt, now.Add(holderWatchDelay))
}

// MaxSilence returns how long a waiter trusts a watch that reports nothing. A live holder renews
// well within that time, so a longer silence means that the holder or the watch is dead.
func (p *Pace) MaxSilence(tenure time.Duration) time.Duration {
	if tenure == 0 {
		tenure = p.timing.Lease
	}
	return min(tenure/5*2, time.Minute)
}

// PollInterval returns the time between the reads of a waiter whose watch does not work.
func (p *Pace) PollInterval() time.Duration { return p.timing.Retry }

// FastPollInterval replaces PollInterval while a release is expected.
func (p *Pace) FastPollInterval() time.Duration { return p.timing.Retry / 4 }
