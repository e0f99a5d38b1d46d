package election

import (
	"time"

	"leaderexec/lock/lease"
)

// upkeep is what a waiter does with a Lease that it is not acquiring. It comes from the features'
// [Advice] and the queue's [Place].
type upkeep struct {
	amend         lease.Amendment
	read          Urgency
	pollEvery     time.Duration
	freeIfExpired bool
}

// follow keeps a waiter up to date with a Lease, by a watch or by reads, and writes what the
// features and the queue have asked for. It sends at most one read or write.
func (e *Election) follow(t *tracker, needs upkeep) {
	if needs.amend != nil {
		e.wakeBy(t.pace.RetryAt)
	}
	amendsNow := needs.amend != nil && t.mayAmend(e.now)
	e.watchOrPoll(t, needs, amendsNow)
	watchIsSuspect := e.detectBufferedWatch(t)

	e.catchUp(t)
	if !t.readyToSend(e.now.Mono) {
		return
	}
	if needs.freeIfExpired && t.claim == nil && t.holderHasExpired(e.now.Mono) {
		recoveryEnd := e.viewOf(t).holderRecoveryEnd()
		if e.now.Mono >= recoveryEnd {
			e.freeExpired(t)
			return
		}
		e.wakeBy(recoveryEnd)
	}
	switch {
	case t.readErr != nil: // The watch can recover first, but only a successful read clears the error.
		e.read(t)
	case amendsNow:
		e.amend(t, needs.amend)
	case needs.read == ReadNow || watchIsSuspect:
		e.read(t)
	default:
		e.readAfterSilence(t, t.allowedSilence(e.now.Mono, needs))
	}
}

func (e *Election) watchOrPoll(t *tracker, needs upkeep, amendsNow bool) {
	if needs.pollEvery > 0 {
		e.stopWatching(t)
		t.pace.ReadAt = t.pace.RetryAt // After a lost race, read only when the back-off ends.
		return
	}
	// The first read or a write may make the wait unnecessary, so the watch comes after them.
	if t.seen.Known && !amendsNow {
		e.keepWatching(t)
	}
}

// stopFollowing is for a Lease whose state does not matter for now. It is read again when it does.
func (e *Election) stopFollowing(t *tracker) {
	e.stopWatching(t)
	t.markStale(e.now.Mono)
	t.isIgnored = true
	t.readErr = nil
	t.writeErr = nil
}
