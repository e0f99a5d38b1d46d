package election

import (
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

// A watch is only a hint: it may be late, or stop without an error. This file keeps watches
// open, and falls back to reads when one cannot be trusted.

// watchState is what a tracker knows about its watch.
type watchState struct {
	// request is nil while there is no watch.
	request *Request
	stage   watchStage
	// newest is the highest version that this watch has reported.
	newest uint64
	// unreported is a version that a reply has shown but the watch has not, or 0.
	unreported      uint64
	unreportedSince clock.Instant
}

type watchStage uint8

const (
	// opening: the first report will be the current state, and not a change.
	opening watchStage = iota
	// flowing: reports are changes, as they happen.
	flowing
	// lagging: a read has found a change that the watch missed, so it is replaced.
	lagging
)

func (t *tracker) isWatched() bool { return t.watch.request != nil }

// keepWatching opens a watch if there is none, and replaces one that lags.
func (e *Election) keepWatching(t *tracker) {
	if t.isWatched() && t.watch.stage != lagging {
		return
	}
	if !t.isWatched() && e.now.Mono < t.pace.WatchAt {
		e.wakeBy(t.pace.WatchAt)
		return
	}
	t.watch = watchState{request: e.send(t, Watch, toObserve, lease.Record{})}
}

func (e *Election) stopWatching(t *tracker) {
	if t.isWatched() {
		e.send(t, Unwatch, toObserve, lease.Record{})
		t.watch.request = nil
	}
}

// reported handles a Record from the watch, which may be older than one from a reply.
func (t *tracker) reported(now clock.Instant, r lease.Record) {
	asItHappened := t.watch.stage == flowing
	if t.watch.stage == opening {
		t.watch.stage = flowing
	}
	t.watch.newest = max(t.watch.newest, r.Version)
	t.pace.Polling = false
	if !r.Exists() {
		// A deletion has no version that would show whether it is old, so confirm it with a read.
		t.markStale(now)
		t.pace.ReadAt = now
		return
	}
	if r.Version > t.newest || r.Version == t.seen.Record.Version {
		t.observe(now, r, asItHappened)
	}
}

func (t *tracker) watchEnded(now clock.Instant, err error) {
	t.pace.WatchEnded(now, now.Sub(t.watch.request.sentAt), err)
	t.pace.ReadAt = min(t.pace.ReadAt, now)
	t.watch.request = nil
	t.watch.unreported = 0
	if lease.Incurable(err) {
		t.pollingCause = err
	}
}

// PollingCause returns why the Lease with the given index could not be watched, or nil.
func (e *Election) PollingCause(index int) error { return e.leases[index].pollingCause }

// readAfterSilence reads a Lease about which nothing has been heard for the given time.
func (e *Election) readAfterSilence(t *tracker, silence time.Duration) {
	readAt := max(t.seenAt, t.seen.ConfirmedAt).Add(silence)
	if e.now.Mono < readAt {
		e.wakeBy(readAt)
		return
	}
	e.read(t)
}

// allowedSilence returns how long a waiter goes without a report or a reply before it reads.
func (t *tracker) allowedSilence(now clock.Instant, needs upkeep) time.Duration {
	watchTimeout := t.pace.MaxSilence(t.seen.ShortTenure())
	// After an outage a release is likely, and a server answers reads before its watches work.
	justRecovered := now < t.seen.RecoveredAt.Add(2*pacing.ReconnectSpread)
	switch {
	case needs.pollEvery > 0:
		return min(needs.pollEvery, watchTimeout)
	case justRecovered && t.seen.Tenure > 0 && t.watch.newest < t.seen.Record.Version:
		return t.pace.FastPollInterval()
	case t.isWatched() && !t.pace.Polling:
		return watchTimeout
	case needs.read == ReadOften:
		return t.pace.FastPollInterval()
	default:
		return t.pace.PollInterval()
	}
}

// detectBufferedWatch switches to polling if the watch is late although the server answers.
// That happens when a proxy buffers the reports: nothing fails, but a waiter misses its turn.
// It asks for a read if it needs one to rule out a slow server.
func (e *Election) detectBufferedWatch(t *tracker) (needsRead bool) {
	t.trackUnreported(e.now.Mono)
	if t.watch.unreported == 0 {
		return false
	}
	lateAt := t.watch.unreportedSince.Add(t.pace.ReportTimeout())
	if e.now.Mono < lateAt {
		e.wakeBy(lateAt)
		return false
	}
	if t.seen.ConfirmedAt < lateAt {
		return true
	}
	cause := fmt.Errorf("the watch of Lease %q reports changes late; "+
		"if a proxy buffers it, turn that off (in nginx: proxy_buffering off)", t.name)
	t.watchEnded(e.now.Mono, lease.IncurableError{Err: cause})
	e.send(t, Unwatch, toObserve, lease.Record{})
	e.advanceAgain() // The queue tells other waiters that this one polls.
	return false
}

func (t *tracker) trackUnreported(now clock.Instant) {
	w := &t.watch
	isBehind := t.isWatched() && t.seen.Record.Exists() && w.newest < t.seen.Record.Version
	switch {
	case !isBehind || t.requestErr() != nil:
		w.unreported = 0
	case w.newest >= w.unreported: // It has reported the last version that we waited for.
		w.unreported = t.seen.Record.Version
		w.unreportedSince = now
	}
}
