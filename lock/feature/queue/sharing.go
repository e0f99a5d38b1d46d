package queue

import (
	"fmt"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
)

// A plain run that waits for slots to end has no turn to miss: those behind it must leave even a free slot alone.
// So it shows that it is alive, by writing its place again. One that stops doing so is passed over like any other.

// A beat is such a write.
type beat struct {
	// BeatAt is in Unix milliseconds. BeatLasts is for how many more the beat counts, from when it is first seen.
	BeatAt    int64 `json:"beat,omitempty"`
	BeatLasts int64 `json:"beatLasts,omitempty"`
}

func (b beat) lasts() time.Duration {
	return time.Duration(min(max(b.BeatLasts, 0), 3_600_000)) * time.Millisecond
}

// A heard is the last beat of the waiters ahead, and when it stops counting.
type heard struct {
	from  Waiter
	until clock.Instant
	// repeated is set if it was seen to follow another.
	repeated bool
}

// beatIfDue is for the first plain waiter while only slots are in its way. It returns when the next is due.
func (q *Queue) beatIfDue(v election.View) clock.Instant {
	if q.options.Slots || v.Alone().Held() || !v.Held() || v.Now.Mono < q.heard.until {
		return 0
	}
	if v.Now.Mono >= q.nextBeat {
		q.beat, q.nextBeat = beat{v.Now.Wall.UnixMilli(), v.Timing.Lease.Milliseconds()}, v.Now.Mono.Add(v.Timing.Lease/3)
	}
	return q.nextBeat
}

// listen notes the newest beat among those ahead. before has those who were ahead until now.
func (q *Queue) listen(v election.View, before []Waiter) {
	if !slices.ContainsFunc(q.ahead, func(w Waiter) bool { return w.Candidate == q.heard.from.Candidate }) {
		q.heard = heard{}
	}
	for _, w := range q.ahead {
		i := slices.IndexFunc(before, func(old Waiter) bool { return old.Candidate == w.Candidate })
		if until := v.Now.Mono.Add(w.lasts()); w.BeatAt != 0 && (i < 0 || before[i].beat != w.beat) && until > q.heard.until {
			q.heard = heard{w, until, i >= 0}
		}
	}
}

// behindPlainRun is the advice about a slot while a plain run ahead is alive. The wall clock only decides whether to give up.
func (q *Queue) behindPlainRun(v election.View) election.Advice {
	advice := election.Advice{NotBefore: q.heard.until}
	if q.options.Limit == nil {
		return advice
	}
	advice.AskAgain = v.Began.Add(*q.options.Limit)
	ahead := q.heard.from
	if v.Now.Mono >= advice.AskAgain && (q.heard.repeated || v.Now.Wall.Sub(time.UnixMilli(ahead.BeatAt)).Abs() <= ahead.lasts()) {
		advice.GiveUp = fmt.Errorf("%w: %s came first, and waits for all the slots to end", election.ErrBusy, ahead.Identity)
	}
	return advice
}
