package queue

import (
	"math"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
)

const (
	// minHeadStart is the time that a waiter gives one waiter ahead of it to take a free Lease.
	minHeadStart = 750 * time.Millisecond
	// maxHeadStart is the time that it gives a full queue.
	maxHeadStart = 2600 * time.Millisecond
	// turnSpread separates the turns of waiters without a place, who all have the same waiters ahead.
	turnSpread = 300 * time.Millisecond
	// lastResortDelay is how much longer than anyone else a last resort leaves a free Lease alone.
	lastResortDelay = 500 * time.Millisecond
)

// Turn implements [election.Queue].
func (q *Queue) Turn(v election.View, eligibility election.Eligibility) election.Turn {
	turn := q.turnInQueue(v)
	if eligibility.Level == election.LastResort {
		turn.At = max(turn.At, lastResortTurn(v))
	}
	return turn
}

func (q *Queue) turnInQueue(v election.View) election.Turn {
	if q.isBehindPlainRun(v) {
		return q.turnBehindPlainRun(v)
	}
	if !v.Known || v.Hold() == election.OwnHold {
		return election.Turn{}
	}
	if err := q.checkSuperseded(v); err != nil {
		return election.Turn{GiveUp: err}
	}
	if v.Unavailable() {
		return election.Turn{} // Turns count from when the Lease is free, and the Election waits for that.
	}
	return election.Turn{At: q.turnAt(v)}
}

// turnAt returns when this waiter may take a Lease that is free.
func (q *Queue) turnAt(v election.View) clock.Instant {
	isFirst := len(q.ahead) == 0
	wasReleased := v.Tenure == 0 // An expired Lease still has its dead holder's tenure.
	if isFirst && !q.hasPlace() && wasReleased {
		// Others may be in the same position, and all see the release together. The back-off is zero
		// unless this waiter has lost a race, so a lone newcomer starts immediately.
		return v.FirstTurnAt().Add(v.Jittered(v.Backoff))
	}
	from := v.LaterTurnsFrom()
	if isFirst {
		from = v.FirstTurnAt()
	}
	if q.options.Slots {
		from = max(from, q.aheadChangedAt) // The waiters ahead take the free slots one at a time.
	}
	delay := headStartFor(q.ahead)
	if !isFirst && !q.hasPlace() {
		delay += v.Jittered(turnSpread)
	}
	return from.Add(delay)
}

// headStartFor returns how long to leave a free Lease to the waiters ahead. It grows with their
// number, so that each position has a later turn than the one before. It grows ever more slowly,
// so that a whole queue of dead waiters delays a handover by only maxHeadStart.
func headStartFor(ahead []Waiter) time.Duration {
	if len(ahead) == 0 {
		return 0
	}
	base := minHeadStart
	for _, w := range ahead {
		// A waiter that polls notices a free Lease late, so it gets more time, up to a limit.
		// One that polls very slowly can therefore be passed.
		pollInterval := time.Duration(min(w.PollMillis, maxHeadStart.Milliseconds())) * time.Millisecond
		base = max(base, min(pollInterval+turnSpread, maxHeadStart-turnSpread))
	}
	fullness := float64(len(ahead)-1) / (Places - 1)
	return base + time.Duration(float64(maxHeadStart-base)*math.Sqrt(fullness))
}

// turnAfterQueue returns the turn of a candidate that takes no place, and lets every waiter that
// has one go first. It is 0 while the Lease is held.
func turnAfterQueue(v election.View) clock.Instant {
	if v.Unavailable() {
		return 0
	}
	waiters := Of(v.Record.Annotations)
	if len(waiters) == 0 {
		return v.FirstTurnAt().Add(v.Jittered(v.Backoff))
	}
	return v.LaterTurnsFrom().Add(headStartFor(waiters) + v.Jittered(turnSpread))
}

func lastResortTurn(v election.View) clock.Instant {
	return max(v.LaterTurnsFrom(), turnAfterQueue(v)).Add(lastResortDelay)
}
