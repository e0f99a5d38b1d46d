package queue

import (
	"cmp"
	"slices"
	"strings"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/lease"
)

// Places limits the length of the queue, because every write to a Lease is sent to every watcher.
const Places = 32

// These limits keep an entry short.
const (
	maxIdentityLength = 80
	maxMessageLength  = 120
)

// queueOf is the content of the annotation, with the next waiter first.
type queueOf[W any] struct {
	Format  lease.Format `json:"v"`
	Waiters []W          `json:"waiters,omitempty"`
	// Newest is the latest arrival with --supersede that has held the Lease.
	Newest Arrival `json:"newest,omitzero"`
}

// editableQueue preserves unknown keys in each entry. Reading alone does not need that.
type editableQueue = queueOf[lease.Extensible[Waiter]]

var queueAnnotation = lease.Annotation[queueOf[Waiter]]{
	Name:      "queue",
	MaxLength: 16 << 10,
	Normalize: func(q *queueOf[Waiter]) {
		slices.SortStableFunc(q.Waiters, Waiter.compare)
		q.Waiters = lease.First(q.Waiters, Places)
	},
}

var editableAnnotation = lease.Annotation[editableQueue]{
	Name:      queueAnnotation.Name,
	MaxLength: queueAnnotation.MaxLength,
	Normalize: func(q *editableQueue) {
		slices.SortStableFunc(q.Waiters, func(a, b lease.Extensible[Waiter]) int { return a.Known.compare(b.Known) })
		q.Waiters = lease.First(q.Waiters, Places)
	},
	IsEmpty: func(q editableQueue) bool {
		return q.Format <= lease.FirstFormat && len(q.Waiters) == 0 && q.Newest == Arrival{}
	},
}

// An Arrival says when a candidate began to wait.
type Arrival struct {
	// FirstVersion is the first version of the Lease that it saw. That orders arrivals without any clock.
	FirstVersion uint64 `json:"seen"`
	// Since is when it arrived, in Unix milliseconds. That orders those who saw the same version.
	Since int64 `json:"since"`
	// FirstReadMillis is how many milliseconds after Since it saw that version.
	FirstReadMillis int64  `json:"delay,omitempty"`
	Candidate       string `json:"id"`
	Identity        string `json:"who"`
}

func (a Arrival) compare(b Arrival) int {
	return cmp.Or(
		cmp.Compare(a.FirstVersion, b.FirstVersion),
		cmp.Compare(a.Since, b.Since),
		strings.Compare(a.Candidate, b.Candidate),
	)
}

// A Waiter is one entry in the queue.
type Waiter struct {
	Arrival
	// Trial is set for a revision that is not proven yet.
	Trial     bool   `json:"trial,omitempty"`
	Priority  string `json:"priority,omitempty"`
	Message   string `json:"message,omitempty"`
	Supersede bool   `json:"supersede,omitempty"`
	Sequence  uint64 `json:"sequence,omitempty"`
	Revision  string `json:"revision,omitempty"`
	// PollMillis is set if the waiter's watch does not work. It may notice a free Lease that late.
	PollMillis int64 `json:"pollMillis,omitempty"`
	// CalledAt is when a holder asked the waiter to show that it is alive, in Unix seconds; see rollcall.go.
	CalledAt int64 `json:"calledAt,omitempty"`
	heartbeat
}

// compare puts a trial first, then the higher priority, then the earlier arrival.
func (w Waiter) compare(other Waiter) int {
	if w.Trial != other.Trial {
		if w.Trial {
			return -1
		}
		return 1
	}
	if w.Priority != other.Priority { // Usually both are empty, and need no parsing.
		higherFirst := priority.Stored(other.Priority).Compare(priority.Stored(w.Priority))
		if higherFirst != 0 {
			return higherFirst
		}
	}
	return w.Arrival.compare(other.Arrival)
}

// Of returns the waiters for a Lease, with the next one first.
func Of(annotations lease.Annotations) []Waiter { return queueAnnotation.Read(annotations).Waiters }

// findWaiter returns a candidate's entry.
func findWaiter(waiters []Waiter, candidate string) (Waiter, bool) {
	for _, w := range waiters {
		if w.Candidate == candidate {
			return w, true
		}
	}
	return Waiter{}, false
}

// writeEntry adds or replaces a waiter's entry. If the queue is full, the last waiter loses its place.
func writeEntry(annotations lease.Annotations, entry Waiter) {
	editableAnnotation.Amend(annotations, func(q *editableQueue) {
		deleteEntries(q, func(w Waiter) bool { return w.Candidate == entry.Candidate })
		q.Waiters = append(q.Waiters, lease.Extensible[Waiter]{Known: entry})
	})
}

func deleteEntries(q *editableQueue, matches func(Waiter) bool) {
	q.Waiters = slices.DeleteFunc(q.Waiters, func(w lease.Extensible[Waiter]) bool { return matches(w.Known) })
}

// Remove returns an Amendment that removes the matching waiters, or nil if none matches.
func Remove(annotations lease.Annotations, matches func(Waiter) bool) lease.Amendment {
	if !slices.ContainsFunc(Of(annotations), matches) {
		return nil
	}
	return func(annotations lease.Annotations) {
		editableAnnotation.Amend(annotations, func(q *editableQueue) { deleteEntries(q, matches) })
	}
}

// removeOwnEntry returns nil if the candidate has no entry.
func removeOwnEntry(v election.View) lease.Amendment {
	if !queueAnnotation.Mentions(v.Record.Annotations, v.Candidate) {
		return nil
	}
	return Remove(v.Record.Annotations, func(w Waiter) bool { return w.Candidate == v.Candidate })
}
