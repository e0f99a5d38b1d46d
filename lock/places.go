package lock

import (
	"cmp"
	"slices"
	"strings"

	"leaderexec/lock/lease"
)

const queueNote lease.NoteName = "queue"

const (
	// QueuePlaces bounds the queue, since every write to a Lease goes to every watcher.
	QueuePlaces = 32
	// These keep an entry short.
	queuedIdentityLength, queuedMessageLength = 80, 120
	// maxQueueLength is more than a full queue can take. A longer note is garbage.
	maxQueueLength = 16 << 10
)

// queueOf is the note, with the next waiter first.
type queueOf[W any] struct {
	Format  int `json:"v"`
	Waiters []W `json:"waiters,omitempty"`
	// Newest is the latest arrival with Supersede that has held the Lease.
	Newest Arrival `json:"newest,omitzero"`
	Crowd  crowd   `json:"crowd,omitzero"`
}

// An Arrival is when a candidate came.
type Arrival struct {
	// Seen is the version that it first saw. That needs no clock, and stays true while it has no place.
	Seen uint64 `json:"seen"`
	// Since is in Unix milliseconds, and orders only those who saw the same version.
	Since     int64  `json:"since"`
	Candidate string `json:"id"`
	Identity  string `json:"who"`
}

func (a Arrival) compare(b Arrival) int {
	return cmp.Or(cmp.Compare(a.Seen, b.Seen), cmp.Compare(a.Since, b.Since), strings.Compare(a.Candidate, b.Candidate))
}

// A Waiter is one place in the queue.
type Waiter struct {
	Arrival
	Priority  string `json:"priority,omitempty"`
	Message   string `json:"message,omitempty"`
	Supersede bool   `json:"supersede,omitempty"`
	Revision  string `json:"revision,omitempty"`
	// PollMillis is how late one without a watch may notice a free Lease.
	PollMillis int64 `json:"pollMillis,omitempty"`
}

func (w Waiter) compare(other Waiter) int {
	if w.Priority != other.Priority {
		if order := storedPriority(other.Priority).Compare(storedPriority(w.Priority)); order != 0 {
			return order
		}
	}
	return w.Arrival.compare(other.Arrival)
}

func readQueue(notes lease.Notes) queueOf[Waiter] {
	if len(notes[queueNote]) > maxQueueLength {
		return queueOf[Waiter]{}
	}
	note := lease.ReadNote[queueOf[Waiter]](notes, queueNote)
	slices.SortStableFunc(note.Waiters, Waiter.compare)
	note.Waiters = note.Waiters[:min(len(note.Waiters), QueuePlaces)]
	return note
}

// QueueOf returns those who wait for a Lease, next first.
func QueueOf(r lease.Record) []Waiter { return readQueue(r.Notes).Waiters }

type storedQueue = queueOf[lease.Extensible[Waiter]]

// inOrder drops whoever does not fit.
func inOrder(waiters []lease.Extensible[Waiter]) []lease.Extensible[Waiter] {
	slices.SortStableFunc(waiters, func(a, b lease.Extensible[Waiter]) int { return a.Known.compare(b.Known) })
	return waiters[:min(len(waiters), QueuePlaces)]
}

func amendQueue(notes lease.Notes, change func(*storedQueue)) {
	if len(notes[queueNote]) > maxQueueLength {
		delete(notes, queueNote)
	}
	empty := false
	lease.AmendNote(notes, queueNote, func(note *storedQueue) {
		change(note)
		note.Format, note.Waiters = max(note.Format, lease.NoteFormat), inOrder(note.Waiters)
		empty = note.Format == lease.NoteFormat && len(note.Waiters) == 0 && note.Newest == Arrival{} && !note.Crowd.exists()
	})
	if empty {
		delete(notes, queueNote)
	}
}

// dequeue returns what removes the given candidates, or nil if none of them has a place.
func dequeue(notes lease.Notes, candidates ...string) func(lease.Notes) {
	gone := func(w Waiter) bool { return slices.Contains(candidates, w.Candidate) }
	if len(candidates) == 0 || !slices.ContainsFunc(readQueue(notes).Waiters, gone) {
		return nil
	}
	return func(notes lease.Notes) {
		amendQueue(notes, func(note *storedQueue) {
			note.Waiters = slices.DeleteFunc(note.Waiters, func(w lease.Extensible[Waiter]) bool { return gone(w.Known) })
		})
	}
}

func apply(amend func(lease.Notes), notes lease.Notes) {
	if amend != nil {
		amend(notes)
	}
}

// places takes a candidate out of the queue when it leads or leaves. A guard does that too, and has no flags.
type places struct{ defaults }

func (p places) Annotate(v View, _ *lease.TermNote, notes lease.Notes) {
	v.Record.Notes = notes
	apply(p.leaving(v), notes)
}

func (places) leaving(v View) func(lease.Notes) {
	if v.Candidate == "" || !strings.Contains(v.Record.Notes[queueNote], v.Candidate) {
		return nil
	}
	return dequeue(v.Record.Notes, v.Candidate)
}

// closing makes sure that garbage leaves room for a term's outcome.
func (places) closing(_ lease.Closing, notes lease.Notes) {
	if len(notes[queueNote]) > maxQueueLength {
		delete(notes, queueNote)
	}
}
