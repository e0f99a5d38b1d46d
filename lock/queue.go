package lock

import (
	"fmt"
	"math"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A free Lease is the first waiter's at once. Each of the others leaves it to those
// ahead for a time that grows with their number, and then takes it and removes them.
// One that was only slow takes its old place again.
const (
	// firstGrace is for one waiter ahead, and fullGrace for a whole queue.
	firstGrace, fullGrace = 750 * time.Millisecond, 2600 * time.Millisecond
	// graceSpread keeps apart those who have the same waiters ahead, for lack of a place.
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
	return least + scale(fullGrace-least, math.Sqrt(float64(min(len(ahead), QueuePlaces)-1)/(QueuePlaces-1)))
}

// QueueOptions describe one waiter.
type QueueOptions struct {
	Identity, Message, Revision string
	Priority                    Priority
	// Supersede gives up once a later arrival that has it too is waiting, or has held the Lease.
	Supersede bool
	// Slots is set if the Elector has several. Their one queue is on the first.
	Slots bool
}

// A Queue is the Policy by which waiters of equal priority get the Lease in the order
// in which they came. It serves one Election at a time.
type Queue struct {
	options QueueOptions
	me      Waiter
	// blurred is the arrival by which it takes its turn in a crowd.
	blurred Arrival

	// note is the queue as it was in text, and ahead is its part that comes before me.
	text  string
	note  queueOf[Waiter]
	ahead []Waiter
	// placed is set while the note has me.
	placed bool
	// movedAt is when the number ahead last changed.
	movedAt clock.Instant
	// passed holds those who were ahead when another slot than the first was taken.
	passed []string
}

// NewQueue returns the Policy for one process.
func NewQueue(options QueueOptions) *Queue { return &Queue{options: options} }

// Place is 1 for the next waiter, 0 outside the queue, and above QueuePlaces while there
// is no room. Only a Listener may call it.
func (q *Queue) Place() int {
	if q.placed {
		return len(q.ahead) + 1
	} else if len(q.ahead) == QueuePlaces {
		return QueuePlaces + 1
	}
	return 0
}

// read keeps up with the first Lease. Most news is a renewal, which it need not parse.
func (q *Queue) read(v View) {
	fresh := q.me.Candidate != v.Candidate || v.abstains || v.Record.Exists() && q.me.Seen > v.Record.Version
	if fresh {
		*q = Queue{options: q.options, me: Waiter{
			Arrival:  Arrival{v.Record.Version, v.Now.Wall.UnixMilli(), v.Candidate, clip(q.options.Identity, queuedIdentityLength)},
			Priority: q.options.Priority.String(), Message: clip(q.options.Message, queuedMessageLength), Supersede: q.options.Supersede,
			Revision: q.options.Revision,
		}}
		q.blurred = Arrival{Seen: q.me.Seen, Since: q.me.Since + scale(blur, v.Jitter).Milliseconds()}
	}
	if q.me.PollMillis = 0; v.Polling {
		q.me.PollMillis = max(v.Timing.Retry.Milliseconds(), 1)
	}
	if text := v.Record.Notes[queueNote]; fresh || text != q.text {
		before := len(q.ahead)
		q.text, q.note = text, readQueue(v.Record.Notes)
		count, placed := slices.BinarySearchFunc(q.note.Waiters, q.me, Waiter.compare)
		if q.ahead, q.placed = q.note.Waiters[:count], placed; count != before {
			q.movedAt = v.Now.Mono
		}
	}
	if v.abstains {
		q.me.Candidate = "" // It arrives only when it has stopped holding back.
	}
}

// Decide implements [Policy].
func (q *Queue) Decide(v View) Verdict {
	if v.seat == 0 && v.Known {
		q.read(v)
	}
	if !v.Known || v.hold == ownHold {
		return Verdict{}
	}
	if later, found := q.supersededBy(v); found {
		return Verdict{GiveUp: fmt.Errorf("%w: superseded by %s, which came later for Lease %q", election.ErrBusy, later.Identity, v.Name)}
	}
	verdict := succession{priority: q.options.Priority, queued: true}.Decide(v)
	if !v.Held() {
		verdict = verdict.and(Verdict{NotBefore: q.turn(v)}, v.Now.Mono)
	}
	if v.seat > 0 || v.abstains {
		return verdict
	}
	if !q.placed {
		return q.withoutPlace(v, verdict)
	}
	if v.Held() {
		verdict = verdict.and(Verdict{Amend: q.keepPlace(v)}, v.Now.Mono)
	}
	return verdict
}

// turn is when to take a Lease that is free.
func (q *Queue) turn(v View) clock.Instant {
	ahead, since := q.ahead, v.FreeAt()
	if heir, found := q.outsider(v); found && v.Term.Queues && storedPriority(heir.Priority).Compare(q.options.Priority) == 0 {
		ahead = append(slices.Clip(ahead), Waiter{PollMillis: heir.PollMillis})
	}
	if q.options.Slots {
		since = max(since, q.movedAt) // Those ahead take their slots one by one.
	}
	switch {
	case len(ahead) > 0 && !q.placed:
		return since.Add(graceFor(ahead) + scale(graceSpread, v.Jitter))
	case q.placed || v.Tenure > 0: // After an expiry everyone is late already.
		return since.Add(graceFor(ahead))
	}
	return v.FreeAt().Add(q.crowdTurn(v))
}

// leastPriority is below any other. A waiter of the first release leaves more time to a bid that has one.
var leastPriority = storedPriority("0-0")

// outsider returns the bid of a waiter that keeps no place, as in the first release. The two
// kinds take turns: it goes first after one of ours, and our first waiter outbids it after one of theirs.
func (q *Queue) outsider(v View) (bid, bool) {
	standing := standingBid(v.Record.Notes)
	return standing, standing.Candidate != "" && standing.Candidate != v.Candidate &&
		!slices.ContainsFunc(q.note.Waiters, func(w Waiter) bool { return w.Candidate == standing.Candidate })
}

// keepPlace returns what puts this waiter in the queue of a Lease that is held, or nil.
func (q *Queue) keepPlace(v View) func(*lease.Record) {
	heir, found := q.outsider(v)
	outbids := len(q.ahead) == 0 && v.Current && !v.Term.Queues && !q.options.Slots && q.options.Priority.IsZero() &&
		(heir.Candidate == "" || found && heir.Priority == "")
	if q.placed && q.note.Waiters[len(q.ahead)].PollMillis == q.me.PollMillis && !outbids {
		return nil
	}
	return func(r *lease.Record) {
		amendQueue(r.Notes, func(note *storedQueue) {
			others := slices.DeleteFunc(note.Waiters, func(w lease.Extensible[Waiter]) bool { return w.Known.Candidate == v.Candidate })
			note.Waiters = inOrder(append(others, lease.Extensible[Waiter]{Known: q.me}))
			q.noteCrowd(v, note)
		})
		if outbids {
			placeBid(r.Notes, v, leastPriority)
		} else if q.options.Priority.Compare(storedPriority(heir.Priority)) > 0 {
			placeBid(r.Notes, v, q.options.Priority) // Or the first release would not know of it.
		}
	}
}

// possible reports whether an arrival can be true. One from a version yet to come is garbage, or older than a restore.
func possible(a Arrival, v View) bool {
	return a.Candidate != "" && (a.Seen < v.Record.Version || !v.Record.Exists())
}

func (q *Queue) supersededBy(v View) (Arrival, bool) {
	later := func(a Arrival) bool { return q.options.Supersede && possible(a, v) && a.compare(q.me.Arrival) > 0 }
	for _, w := range q.note.Waiters {
		if w.Supersede && later(w.Arrival) {
			return w.Arrival, true
		}
	}
	return q.note.Newest, later(q.note.Newest)
}

// Annotate implements [Policy].
func (q *Queue) Annotate(v View, term *lease.TermNote, notes lease.Notes) {
	succession{priority: q.options.Priority}.Annotate(v, term, notes)
	term.Format, term.Queues = max(term.Format, lease.ExtendedFormat), true
	if q.passed = nil; v.hold == ownHold || q.me.Candidate != v.Candidate {
		return // It has not waited for anyone.
	}
	if q.passed = candidatesOf(q.ahead); v.seat == 0 {
		apply(dequeue(notes, q.passed...), notes)
		q.passed = nil
	}
	if after := q.crowdAfter(v); after != q.note.Crowd {
		amendQueue(notes, func(note *storedQueue) { note.Crowd = after })
	}
	if q.options.Supersede {
		amendQueue(notes, func(note *storedQueue) { note.Newest = q.me.Arrival })
	}
}

func (q *Queue) leaving(v View) func(lease.Notes) {
	if v.seat > 0 {
		return nil
	}
	return dequeue(v.Record.Notes, q.passed...)
}

func candidatesOf(waiters []Waiter) []string {
	var candidates []string
	for _, w := range waiters {
		candidates = append(candidates, w.Candidate)
	}
	return candidates
}

// Deference is for a candidate that needs other Leases too. It keeps no place and makes no bid, so it comes last.
func Deference() Policy { return deference{} }

type deference struct{}

func (deference) Decide(v View) Verdict {
	if v.Held() {
		return Verdict{}
	}
	verdict := succession{}.Decide(v)
	if waiters := QueueOf(v.Record); len(waiters) > 0 {
		verdict.NotBefore = max(verdict.NotBefore, v.FreeAt().Add(graceFor(waiters)+scale(graceSpread, v.Jitter)))
	}
	return verdict
}

func (deference) Annotate(v View, term *lease.TermNote, notes lease.Notes) {
	succession{}.Annotate(v, term, notes)
	apply(dequeue(notes, candidatesOf(QueueOf(v.Record))...), notes)
}
