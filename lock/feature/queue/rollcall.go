package queue

import (
	"slices"
	"strings"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A dead waiter is usually removed when it misses its turn. But one that trials or higher priorities
// keep passing never gets a turn, and one at the back gets it only after many handovers. So a new holder
// marks the entries that stay in the queue. A waiter that is alive finds its entry changed, and writes it
// again without the mark. The others are removed a little later.

const (
	// minTermForRollCall keeps a busy queue from being written again for each short job.
	minTermForRollCall = time.Minute
	// minAnswerTime is for short retry periods. Waiters write only just after a renewal.
	minAnswerTime = 5 * time.Second
)

// callRoll marks the waiters that an acquisition leaves in the queue, and removes those that have not
// answered an earlier mark.
func (q *Queue) callRoll(v election.View, annotations lease.Annotations) {
	removeAbsent(v, annotations).Apply(annotations)

	lastAcquired := v.Record.Spec.Acquired
	lastTermWasLong := lastAcquired != 0 && v.Now.Wall.Sub(lastAcquired.Time()) >= minTermForRollCall
	needsMark := func(w Waiter) bool {
		isPassed := w.Trial != q.entry.Trial || w.Priority != q.entry.Priority
		isBehind := w.compare(q.entry) > 0
		return w.CalledAt == 0 && isBehind && (isPassed || lastTermWasLong)
	}
	if !slices.ContainsFunc(q.stored.Value.Waiters, needsMark) {
		return
	}
	editableAnnotation.Amend(annotations, func(stored *editableQueue) {
		for i := range stored.Waiters {
			if waiter := &stored.Waiters[i].Known; needsMark(*waiter) {
				waiter.CalledAt = v.Now.Wall.Unix()
			}
		}
	})
}

// Leading removes the waiters that have not answered.
func (q *Queue) Leading(v election.View) lease.Amendment {
	return removeAbsent(v, v.Record.Annotations)
}

func removeAbsent(v election.View, annotations lease.Annotations) lease.Amendment {
	if !strings.Contains(queueAnnotation.Text(annotations), `"calledAt"`) {
		return nil // This runs for each event of a term, so it avoids parsing.
	}
	answerTime := max(5*v.Timing.Retry, minAnswerTime)
	return Remove(annotations, func(w Waiter) bool {
		return w.CalledAt != 0 && v.Now.Wall.Sub(time.Unix(w.CalledAt, 0)) > answerTime
	})
}
