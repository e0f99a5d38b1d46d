package queue

import (
	"cmp"
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// Options describe one waiter.
type Options struct {
	Identity string
	Message  string
	Revision string
	Priority priority.Priority
	// Started, if set, is when the process started. It is the time of its first arrival, however
	// long the server takes to answer.
	Started time.Time

	// Supersede gives up once a later arrival with Supersede is waiting, or has held the Lease.
	Supersede bool
	// BySequence makes Supersede compare Sequence numbers instead of arrivals.
	BySequence bool
	Sequence   uint64

	// Slots is set for a slot's candidate, which queues on the pool.
	Slots bool
	// WaitLimit is --wait, or nil. It applies to a slot's candidate behind a plain run.
	WaitLimit *time.Duration
}

// A Queue is one process's view of the queue on one Lease. It implements [election.Queue], and
// serves one Election at a time.
type Queue struct {
	election.Base
	options Options

	// leaseName is the Lease that has the queue. For a slot's candidate that is the pool.
	leaseName string
	// arrival is zero while the candidate is not eligible.
	arrival Arrival
	stored  lease.Cache[queueOf[Waiter]]
	// entry is the entry that this waiter should have, and storedEntry is the one that it has.
	entry       Waiter
	storedEntry Waiter
	// ahead has the waiters that sort before entry, whether or not this waiter has a place.
	ahead []Waiter
	// aheadChangedAt is when the number of waiters ahead last changed.
	aheadChangedAt clock.Instant

	ownHeartbeat   heartbeatSender
	heartbeatAhead heartbeatListener

	// toRemove has the entries that an acquisition of a slot has yet to remove from the pool.
	toRemove []Waiter
	// toRestore has the entries that a plain run's acquisition removed, in case it gives way to a slot.
	toRestore []Waiter
}

// New returns the Queue for one process.
func New(options Options) *Queue {
	options.Identity = lease.Clip(options.Identity, maxIdentityLength)
	options.Message = lease.Clip(options.Message, maxMessageLength)
	return &Queue{options: options}
}

func (q *Queue) hasPlace() bool { return q.storedEntry.Candidate != "" }

// isCrowdedOut reports whether every place is taken by a waiter that sorts before this one.
func (q *Queue) isCrowdedOut() bool { return len(q.ahead) == Places }

// DescribePlace describes this waiter's position for the log, or returns "" if it is not in the queue.
// Call it only from the Election's goroutine.
func (q *Queue) DescribePlace() string {
	switch {
	case q.hasPlace():
		return fmt.Sprintf("place %d in the queue", len(q.ahead)+1)
	case q.isCrowdedOut():
		return fmt.Sprintf("behind all %d places of the queue", Places)
	default:
		return ""
	}
}

// KeepPlace implements [election.Queue].
func (q *Queue) KeepPlace(v election.View, eligibility election.Eligibility) election.Place {
	return listIfUnqueued(q.updatePlace(v, eligibility), v, eligibility.Reason)
}

func (q *Queue) updatePlace(v election.View, eligibility election.Eligibility) election.Place {
	q.leaseName = v.Name
	if !v.Known {
		return election.Place{}
	}
	nextHeartbeat := q.updateOwnHeartbeat(v)
	q.updateEntry(v, eligibility)
	place := election.Place{AskAgain: max(nextHeartbeat, q.heartbeatAhead.validUntil)}
	if q.options.Slots && yield.IsExpected(v) {
		place.Read = election.ReadOften // The features see only the slots, and not the pool.
	}
	if v.Hold() == election.OwnHold {
		return place // The Lease is reserved for this candidate, so it does not queue.
	}
	if eligibility.Level != election.Eligible {
		place.Amend = removeOwnEntry(v)
		return place
	}
	if q.isCrowdedOut() {
		return q.waitBehindFullQueue(v, place)
	}
	// Nobody writes an entry on a free Lease, because that could defeat the next waiter's acquisition.
	// The exception is a slot's candidate behind a plain run, which may not take a free slot.
	mustWait := v.Unavailable() || q.isBehindPlainRun(v)
	if !mustWait || q.storedEntry == q.entry {
		return place
	}
	if joinAt := q.nextJoinAt(v); v.Now.Mono < joinAt {
		return askAgainBy(place, v, joinAt)
	}
	entry := q.entry
	place.Amend = func(annotations lease.Annotations) { writeEntry(annotations, entry) }
	return place
}

// askAgainBy makes sure that KeepPlace is called again no later than the given time.
func askAgainBy(place election.Place, v election.View, at clock.Instant) election.Place {
	if place.AskAgain <= v.Now.Mono || at < place.AskAgain {
		place.AskAgain = at
	}
	return place
}

// updateEntry works out this waiter's entry, and finds its position in the stored queue.
func (q *Queue) updateEntry(v election.View, eligibility election.Eligibility) {
	isEligible := eligibility.Level == election.Eligible
	leaseWasRestored := v.Record.Exists() && q.arrival.FirstVersion > v.Record.Version
	if q.arrival.Candidate != v.Candidate || !isEligible || leaseWasRestored {
		q.arrive(v)
	}
	entry := q.newEntry(v, eligibility.Trial)
	if !isEligible {
		q.arrival = Arrival{} // It goes to the back of the queue when it becomes eligible again.
	}
	queueChanged := q.stored.Refresh(queueAnnotation, v.Record.Annotations)
	if queueChanged || entry != q.entry {
		q.entry = entry
		q.findPosition(v.Now.Mono)
	}
}

func (q *Queue) arrive(v election.View) {
	since := cmp.Or(q.options.Started, v.Now.Wall)
	q.options.Started = time.Time{} // Only the first arrival dates from the start of the process.
	q.arrival = Arrival{
		FirstVersion:    v.Record.Version,
		Since:           since.UnixMilli(),
		FirstReadMillis: v.Now.Wall.Sub(since).Milliseconds(),
		Candidate:       v.Candidate,
		Identity:        q.options.Identity,
	}
}

func (q *Queue) newEntry(v election.View, isTrial bool) Waiter {
	entry := Waiter{
		Arrival:   q.arrival,
		Trial:     isTrial,
		Priority:  q.options.Priority.String(),
		Message:   q.options.Message,
		Supersede: q.options.Supersede,
		Sequence:  q.options.Sequence,
		Revision:  q.options.Revision,
		heartbeat: q.ownHeartbeat.latest,
	}
	if isTrial {
		// Release 0.2.0 sorts by arrival alone, and must let a trial go first for a rollout to complete.
		entry.FirstVersion = 0
	}
	if v.Polling {
		entry.PollMillis = max(v.Timing.Retry.Milliseconds(), 1)
	}
	return entry
}

func (q *Queue) findPosition(now clock.Instant) {
	previouslyAhead := q.ahead
	q.ahead = nil
	q.storedEntry = Waiter{}
	for _, w := range q.stored.Value.Waiters {
		if w.Candidate == q.entry.Candidate {
			q.storedEntry = w
		} else if w.compare(q.entry) < 0 {
			q.ahead = append(q.ahead, w)
		}
	}
	if len(q.ahead) != len(previouslyAhead) {
		q.aheadChangedAt = now
	}
	q.heartbeatAhead.update(now, previouslyAhead, q.ahead)
}

// Acquiring removes this waiter's entry, and those of the waiters ahead, who have missed their turn.
func (q *Queue) Acquiring(v election.View, _ *lease.TermInfo, annotations lease.Annotations) {
	obsolete := []Waiter{q.entry}
	if v.Hold() != election.OwnHold { // The owner of a hold skips the queue, so nobody has missed a turn.
		obsolete = append(obsolete, q.ahead...)
	}
	q.recordNewest(v, annotations)
	q.ownHeartbeat.latest = heartbeat{}
	q.toRemove = nil
	q.toRestore = nil
	if v.Name != q.leaseName {
		q.toRemove = obsolete // This write is to a slot, so Withdraw removes them from the pool afterwards.
		return
	}
	removeEntries(annotations, obsolete).Apply(annotations)
	q.callRoll(v, annotations)
	if v.Slots > 0 {
		q.toRestore = obsolete
	}
}

// Withdraw removes the entries that remain on the pool after a slot has been acquired. The Election
// calls it for the pool as soon as the term begins, because the pool is not part of the term.
func (q *Queue) Withdraw(v election.View) lease.Amendment {
	if v.Name != q.leaseName || q.toRemove == nil {
		return nil
	}
	return removeEntries(v.Record.Annotations, q.toRemove)
}

// Closing restores the entries if a plain run releases the Lease unused because a slot was held.
// Nobody has missed a turn then, and without the entries a later slot would start first.
func (q *Queue) Closing(c lease.Closing, annotations lease.Annotations) {
	releasedUnused := c.Outcome == (lease.Outcome{}) && c.Term.BelongsTo(q.entry.Candidate)
	if !releasedUnused {
		return
	}
	for _, entry := range q.toRestore {
		writeEntry(annotations, entry)
	}
}

func removeEntries(annotations lease.Annotations, entries []Waiter) lease.Amendment {
	return Remove(annotations, func(w Waiter) bool {
		_, found := findWaiter(entries, w.Candidate)
		return found
	})
}
