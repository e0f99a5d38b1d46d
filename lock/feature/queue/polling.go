package queue

import (
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/pacing"
)

// shouldPoll reports whether this waiter is one of many that have no place. They close their
// watches, because the server would send every write to each of them.
func (q *Queue) shouldPoll(v election.View) bool {
	hasLostRace := v.Backoff > 0
	return !q.hasPlace() && !q.options.Slots && (q.isFull() || hasLostRace)
}

func (q *Queue) pollInterval(v election.View) time.Duration {
	longest := max(v.Backoff, v.Timing.Retry/4)
	if q.isFull() {
		longest = pacing.MaxBackoff(v.Timing)
	}
	return (longest + v.Jittered(longest)) / 2
}

// mustVerifyTurn reports whether a polling waiter is about to pass the waiters ahead because of an
// old read. One of them has probably taken the Lease since then.
func (q *Queue) mustVerifyTurn(v election.View) bool {
	if v.Held() || len(q.ahead) == 0 {
		return false
	}
	turnAt := q.turnAt(v)
	return v.Now.Mono >= turnAt && v.ConfirmedAt < turnAt
}
