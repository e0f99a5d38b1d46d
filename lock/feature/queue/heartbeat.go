package queue

import (
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
)

// A plain run can start only when all of its pool's slots have ended. Until then, the slots'
// candidates behind it must leave even a free slot alone, or the plain run would starve.
//
// Usually a dead waiter is noticed when it misses its turn, but a plain run has no turn while any
// slot is held. So the plain run rewrites its entry regularly, as a heartbeat. If the heartbeats
// stop, the slots' candidates go ahead.

// maxHeartbeatLife bounds a duration that is read from the Lease.
const maxHeartbeatLife = time.Hour

// A heartbeat is part of a [Waiter]. It is zero unless the waiter is such a plain run.
type heartbeat struct {
	// BeatAt is in Unix milliseconds.
	BeatAt int64 `json:"beat,omitempty"`
	// BeatLasts is for how many milliseconds the heartbeat counts, from when it is first seen.
	BeatLasts int64 `json:"beatLasts,omitempty"`
}

func (h heartbeat) life() time.Duration {
	return time.Duration(min(max(h.BeatLasts, 0), maxHeartbeatLife.Milliseconds())) * time.Millisecond
}

type heartbeatSender struct {
	latest heartbeat
	nextAt clock.Instant
}

// updateOwnHeartbeat makes a new heartbeat if one is due, and returns when the next one is.
// Only the first plain run in the queue sends them, and only while it waits for nothing but slots.
func (q *Queue) updateOwnHeartbeat(v election.View) (nextAt clock.Instant) {
	if q.options.Slots || !v.HeldOnlyBySlots() || q.heartbeatAhead.isValid(v.Now.Mono) {
		return 0
	}
	sender := &q.ownHeartbeat
	if v.Now.Mono >= sender.nextAt {
		sender.latest = heartbeat{BeatAt: v.Now.Wall.UnixMilli(), BeatLasts: v.Timing.Lease.Milliseconds()}
		sender.nextAt = v.Now.Mono.Add(v.Timing.Lease / 3)
	}
	return sender.nextAt
}

// A heartbeatListener has the latest heartbeat from a waiter ahead of this one.
type heartbeatListener struct {
	from       Waiter
	validUntil clock.Instant
	// seenToChange is set if that entry was seen before with another heartbeat, which proves that
	// its waiter is alive.
	seenToChange bool
}

func (l *heartbeatListener) isValid(now clock.Instant) bool { return now < l.validUntil }

// update must follow each change to the waiters ahead.
func (l *heartbeatListener) update(now clock.Instant, previouslyAhead, ahead []Waiter) {
	if _, stillAhead := findWaiter(ahead, l.from.Candidate); !stillAhead {
		*l = heartbeatListener{}
	}
	for _, w := range ahead {
		if w.BeatAt == 0 {
			continue
		}
		previous, seenBefore := findWaiter(previouslyAhead, w.Candidate)
		validUntil := now.Add(w.life())
		if w.heartbeat != previous.heartbeat && validUntil > l.validUntil {
			*l = heartbeatListener{from: w, validUntil: validUntil, seenToChange: seenBefore}
		}
	}
}

// isBehindPlainRun reports whether this is a slot's candidate, and a live plain run is ahead of it.
func (q *Queue) isBehindPlainRun(v election.View) bool {
	return q.options.Slots && q.heartbeatAhead.isValid(v.Now.Mono)
}

// turnBehindPlainRun waits until the heartbeat runs out. It applies --wait itself, because the
// features see a free slot, and so have no reason to give up.
func (q *Queue) turnBehindPlainRun(v election.View) election.Turn {
	turn := election.Turn{At: q.heartbeatAhead.validUntil}
	if q.options.WaitLimit == nil {
		return turn
	}
	deadline := v.Began.Add(*q.options.WaitLimit)
	turn.AskAgain = deadline
	plainRun := q.heartbeatAhead.from
	isRecent := v.Now.Wall.Sub(time.UnixMilli(plainRun.BeatAt)).Abs() <= plainRun.life()
	looksAlive := q.heartbeatAhead.seenToChange || isRecent
	if v.Now.Mono >= deadline && looksAlive {
		turn.GiveUp = fmt.Errorf("%w: %s came first, and waits for all the slots to end",
			election.ErrBusy, plainRun.Identity)
	}
	return turn
}
