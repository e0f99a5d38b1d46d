package queue

import (
	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/pacing"
)

// This file is about waiters that have no place, because the queue is full or because many of them
// arrived together and lost the race to write their entries.

// waitBehindFullQueue makes the waiter close its watch and poll, because the server would otherwise
// send every write to each of what may be hundreds of waiters.
func (q *Queue) waitBehindFullQueue(v election.View, place election.Place) election.Place {
	if q.options.Slots {
		return place // It has to watch every slot anyway.
	}
	longest := pacing.MaxBackoff(v.Timing)
	place.PollEvery = (longest + v.Jittered(longest)) / 2
	if q.mustVerifyTurn(v) {
		place.Read = election.ReadNow
	}
	return place
}

// mustVerifyTurn reports whether a polling waiter is about to pass the waiters ahead because of an
// old read. One of them has probably taken the Lease since then.
func (q *Queue) mustVerifyTurn(v election.View) bool {
	if v.Unavailable() {
		return false
	}
	turnAt := q.turnAt(v)
	return v.Now.Mono >= turnAt && v.ConfirmedAt < turnAt
}

// nextJoinAt returns when a waiter that has lost a race tries again to write its entry.
//
// It first lets the current term last for a moment. In a burst of very short jobs, writing entries
// would take longer than the jobs, and would defeat the holders' releases. Those waiters instead
// acquire at random times (see turnAt), in no particular order. The delay ends after one lease
// duration, so that newcomers cannot starve them.
func (q *Queue) nextJoinAt(v election.View) clock.Instant {
	hasLostRace := v.Backoff > 0 && !q.hasPlace()
	orderMatters := q.entry.Trial || q.entry.Priority != "" || q.entry.Supersede
	if !hasLostRace || orderMatters {
		return 0
	}
	termOldEnoughAt := v.HolderChangedAt.Add(v.Timing.Retry / 4)
	return min(termOldEnoughAt, v.Began.Add(v.Timing.Lease))
}
