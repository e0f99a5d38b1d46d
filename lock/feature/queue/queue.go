// Package queue decides who gets a free Lease. One list on the Lease has the
// waiters in order: a trial, then the highest priority, then the earliest arrival.
//
// The first waiter takes a free Lease at once. Each of the others leaves it to those ahead
// for a while, and then takes it and removes them. One that was only slow takes its old place again.
//
// A waiter that finds the list full, or loses the race to write to it, closes its watch and
// reads at random intervals. Its arrival stays as it was, so it is put ahead of later ones.
package queue

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

const (
	// firstGrace is the wait behind one waiter, and fullGrace behind a whole queue.
	firstGrace, fullGrace = 750 * time.Millisecond, 2600 * time.Millisecond
	// graceSpread keeps apart those without a place, who all have the same waiters ahead.
	graceSpread = 300 * time.Millisecond
)

func graceFor(ahead []Waiter) time.Duration {
	if len(ahead) == 0 {
		return 0
	}
	least := firstGrace
	for _, w := range ahead {
		least = max(least, min(time.Duration(min(w.PollMillis, 1e6))*time.Millisecond+graceSpread, fullGrace-graceSpread))
	}
	return least + time.Duration(float64(fullGrace-least)*math.Sqrt(float64(len(ahead)-1)/(Places-1)))
}

// Options describe one waiter.
type Options struct {
	Identity, Message, Revision string
	Priority                    priority.Priority
	// Supersede gives up once a later arrival that has it too is waiting, or has held the Lease.
	Supersede bool
	// BySequence has it go by Sequence in place of arrival.
	BySequence bool
	Sequence   uint64
	// Started, if set, is the first arrival: that of the process, however late its first answer comes.
	Started time.Time
	// Slots is set for a slot's candidate. Limit, if set, is how long that waits behind a plain run.
	Slots bool
	Limit *time.Duration
}

// A Queue is one process's part in the queue. It serves one Election at a time.
type Queue struct {
	lock.Base
	// Trial is for a feature that comes earlier to set.
	Trial   bool
	options Options
	arrival Arrival
	// wanted is the entry that this waiter should have, and stored the one that it has, if any.
	wanted, stored Waiter

	// note is what text says, and ahead is its part that comes before this waiter.
	text  string
	note  noteOf[Waiter]
	ahead []Waiter
	// movedAt is when the number ahead last changed.
	movedAt clock.Instant
	// passed holds those who were ahead at the acquisition.
	passed []Waiter
	// displaced has them and this waiter, if that acquisition may yet give way to a slot.
	displaced []Waiter

	beat     beat
	nextBeat clock.Instant
	heard    heard
}

// New returns the Queue for one process.
func New(options Options) *Queue {
	options.Identity, options.Message = lease.Clip(options.Identity, identityLength), lease.Clip(options.Message, messageLength)
	return &Queue{options: options}
}

func (q *Queue) placed() bool { return q.stored.Candidate != "" }

// Place says where this waiter stands, if it is in line. Call it only from the Election's goroutine.
func (q *Queue) Place() string {
	if q.placed() {
		return fmt.Sprintf("place %d in the queue", len(q.ahead)+1)
	} else if len(q.ahead) == Places {
		return fmt.Sprintf("behind all %d places of the queue", Places)
	}
	return ""
}

// read keeps up with the Lease that has the queue. Most changes are renewals, which leave the note as it was.
func (q *Queue) read(v election.View) {
	restored := v.Record.Exists() && q.arrival.Seen > v.Record.Version
	if q.arrival.Candidate != v.Candidate || v.Abstains || restored {
		since := cmp.Or(q.options.Started, v.Now.Wall)
		q.arrival = Arrival{v.Record.Version, since.UnixMilli(), v.Now.Wall.Sub(since).Milliseconds(), v.Candidate, q.options.Identity}
		q.options.Started = time.Time{}
	}
	wanted := q.entry(v)
	if v.Abstains {
		q.arrival.Candidate = "" // Record the arrival again when that has ended.
	}
	text := v.Record.Notes[noteName]
	if text == q.text && wanted == q.wanted {
		return
	}
	before := q.ahead
	q.text, q.wanted, q.note, q.stored, q.ahead = text, wanted, readNote(v.Record.Notes), Waiter{}, nil
	for _, w := range q.note.Waiters {
		if w.Candidate == v.Candidate {
			q.stored = w
		} else if w.compare(wanted) < 0 {
			q.ahead = append(q.ahead, w)
		}
	}
	if q.listen(v, before); len(q.ahead) != len(before) {
		q.movedAt = v.Now.Mono
	}
}

func (q *Queue) entry(v election.View) Waiter {
	o := q.options
	w := Waiter{Arrival: q.arrival, Trial: q.Trial, Priority: o.Priority.String(), Message: o.Message, Supersede: o.Supersede, Sequence: o.Sequence, Revision: o.Revision, beat: q.beat}
	if q.Trial {
		w.Seen = 0 // So that it comes first for a reader of format 2 as well.
	}
	if v.Polling {
		w.PollMillis = max(v.Timing.Retry.Milliseconds(), 1)
	}
	return w
}

// Waiting implements [election.Feature].
func (q *Queue) Waiting(v election.View) (advice election.Advice) {
	if v.Home && v.Known {
		advice.AskAgain = max(q.beatIfDue(v), q.heard.until)
		q.read(v)
	}
	behindPlainRun := q.options.Slots && v.Now.Mono < q.heard.until
	if behindPlainRun && !v.Neighbour {
		return q.behindPlainRun(v)
	}
	if !v.Known || v.Hold() == election.OwnHold {
		return advice
	}
	if err := q.superseded(v); err != nil {
		return election.Advice{GiveUp: err}
	}
	if !v.Held() {
		advice.NotBefore = q.turn(v)
	}
	full := len(q.ahead) == Places
	switch {
	case !v.Home:
		return advice
	case v.Abstains:
		advice.Amend = Recorder{}.Leaving(v)
		return advice
	case (v.Held() || behindPlainRun) && !full && q.stored != q.wanted:
		advice.Amend = q.takePlace
	}
	if !q.placed() && !q.options.Slots && (full || v.Backoff > 0) {
		advice.PollEvery = pollInterval(v, full)
		advice.Refresh = !v.Held() && v.Now.Mono >= advice.NotBefore && len(q.ahead) > 0 && v.ConfirmedAt < advice.NotBefore
	}
	return advice
}

func pollInterval(v election.View, full bool) time.Duration {
	longest := max(v.Backoff, v.Timing.Retry/4)
	if full {
		longest = pacing.MaxBackoff(v.Timing)
	}
	return (longest + v.Jittered(longest)) / 2
}

// turn is when to take a Lease that is free.
func (q *Queue) turn(v election.View) clock.Instant {
	since := v.HeadStartsFrom()
	if len(q.ahead) == 0 {
		since = v.OpenAt()
	}
	if q.options.Slots {
		since = max(since, q.movedAt) // Those ahead take their slots one by one.
	}
	switch {
	case len(q.ahead) > 0 && !q.placed():
		return since.Add(graceFor(q.ahead) + v.Jittered(graceSpread))
	case q.options.Slots && !q.placed() && v.Tenure == 0:
		return v.FreeAt().Add(v.Jittered(v.Backoff)) // They keep their watches, so they would all write at once.
	}
	return since.Add(graceFor(q.ahead))
}

func (q *Queue) takePlace(notes lease.Notes) { place(notes, q.wanted) }

func place(notes lease.Notes, waiter Waiter) {
	amendNote(notes, func(note *storedNote) {
		note.Waiters = slices.DeleteFunc(note.Waiters, func(w lease.Extensible[Waiter]) bool { return w.Known.Candidate == waiter.Candidate })
		note.Waiters = append(note.Waiters, lease.Extensible[Waiter]{Known: waiter})
	})
}

// Acquiring removes this waiter, and those who have missed their turn.
func (q *Queue) Acquiring(v election.View, _ *lease.TermNote, notes lease.Notes) {
	q.passed, q.displaced = []Waiter{q.wanted}, nil
	if v.Hold() != election.OwnHold { // The owner of a hold skips the queue, so those ahead have not missed a turn.
		q.passed = append(q.passed, q.ahead...)
	}
	q.recordLanding(v, notes)
	if q.beat = (beat{}); v.Home {
		Remove(notes, q.wasPassed).Apply(notes)
		if v.Slots > 0 {
			q.displaced = q.passed
		}
		q.passed = nil
	}
}

// Closing gives the places back in the write that gives way, since nobody has missed a turn. Otherwise a later slot would start first.
func (q *Queue) Closing(c lease.Closing, notes lease.Notes) {
	if c.Outcome == (lease.Outcome{}) && c.Term.BelongsTo(q.wanted.Candidate) {
		for _, w := range q.displaced {
			place(notes, w)
		}
	}
}

// Leaving removes them from the queue, if that is on another Lease than the one that was acquired.
func (q *Queue) Leaving(v election.View) lease.Amendment {
	if !v.Home || q.passed == nil {
		return nil
	}
	return Remove(v.Record.Notes, q.wasPassed)
}

func (q *Queue) wasPassed(w Waiter) bool {
	return slices.ContainsFunc(q.passed, func(passed Waiter) bool { return passed.Candidate == w.Candidate })
}
