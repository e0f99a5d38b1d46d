package queue

import (
	"cmp"
	"slices"
	"strings"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/lease"
)

const noteName lease.NoteName = "queue"

const (
	// Places bounds the queue, since every write to a Lease goes to every watcher.
	Places = 32
	// These keep an entry short.
	identityLength, messageLength = 80, 120
	// maxNoteLength is more than a full queue can take. A longer note is garbage.
	maxNoteLength = 16 << 10
)

// noteOf is the note, with the next waiter first. Reading it needs no room for unknown keys.
type noteOf[W any] struct {
	Format  int `json:"v"`
	Waiters []W `json:"waiters,omitempty"`
	// Newest is the latest arrival with Supersede that has held the Lease.
	Newest Arrival `json:"newest,omitzero"`
}

type storedNote = noteOf[lease.Extensible[Waiter]]

// An Arrival is when a candidate came.
type Arrival struct {
	// Seen is the first version of the Lease that it saw, which orders arrivals without any clock.
	Seen uint64 `json:"seen"`
	// Since is when it came, in Unix milliseconds. That orders those who saw the same version.
	Since int64 `json:"since"`
	// Delay is how many milliseconds later it saw that version.
	Delay     int64  `json:"delay,omitempty"`
	Candidate string `json:"id"`
	Identity  string `json:"who"`
}

func (a Arrival) compare(b Arrival) int {
	return cmp.Or(cmp.Compare(a.Seen, b.Seen), cmp.Compare(a.Since, b.Since), strings.Compare(a.Candidate, b.Candidate))
}

// A Waiter is one place in the queue.
type Waiter struct {
	Arrival
	// Trial is set for a revision that is not proven.
	Trial     bool   `json:"trial,omitempty"`
	Priority  string `json:"priority,omitempty"`
	Message   string `json:"message,omitempty"`
	Supersede bool   `json:"supersede,omitempty"`
	Sequence  uint64 `json:"sequence,omitempty"`
	Revision  string `json:"revision,omitempty"`
	// PollMillis is how late one without a watch may notice a free Lease.
	PollMillis int64 `json:"pollMillis,omitempty"`
	beat
}

// compare puts a trial first, then the higher priority, then the earlier arrival.
func (w Waiter) compare(other Waiter) int {
	switch {
	case w.Trial && !other.Trial:
		return -1
	case other.Trial && !w.Trial:
		return 1
	case w.Priority == other.Priority:
		return w.Arrival.compare(other.Arrival)
	}
	return cmp.Or(priority.Stored(other.Priority).Compare(priority.Stored(w.Priority)), w.Arrival.compare(other.Arrival))
}

func readNote(notes lease.Notes) noteOf[Waiter] {
	if len(notes[noteName]) > maxNoteLength {
		return noteOf[Waiter]{}
	}
	note := lease.ReadNote[noteOf[Waiter]](notes, noteName)
	slices.SortStableFunc(note.Waiters, Waiter.compare)
	note.Waiters = note.Waiters[:min(len(note.Waiters), Places)]
	return note
}

// Of returns those who wait for a Lease, next first.
func Of(notes lease.Notes) []Waiter { return readNote(notes).Waiters }

// amendNote drops whoever does not fit afterwards.
func amendNote(notes lease.Notes, change func(*storedNote)) {
	dropGarbage(notes)
	empty := false
	lease.AmendNote(notes, noteName, func(note *storedNote) {
		change(note)
		slices.SortStableFunc(note.Waiters, func(a, b lease.Extensible[Waiter]) int { return a.Known.compare(b.Known) })
		note.Format, note.Waiters = max(note.Format, lease.NoteFormat), note.Waiters[:min(len(note.Waiters), Places)]
		empty = note.Format == lease.NoteFormat && len(note.Waiters) == 0 && note.Newest == Arrival{}
	})
	if empty {
		delete(notes, noteName)
	}
}

func dropGarbage(notes lease.Notes) {
	if len(notes[noteName]) > maxNoteLength {
		delete(notes, noteName)
	}
}

// Remove returns what takes the waiters that match out of the queue, or nil if none does.
func Remove(notes lease.Notes, matches func(Waiter) bool) lease.Amendment {
	if !slices.ContainsFunc(Of(notes), matches) {
		return nil
	}
	return func(notes lease.Notes) {
		amendNote(notes, func(note *storedNote) {
			note.Waiters = slices.DeleteFunc(note.Waiters, func(w lease.Extensible[Waiter]) bool { return matches(w.Known) })
		})
	}
}

// Recorder gives up the place of a candidate that leaves. Every candidate has it, and so has a guard.
type Recorder struct{ lock.Base }

// Leaving implements [election.Feature].
func (Recorder) Leaving(v election.View) lease.Amendment {
	if !strings.Contains(v.Record.Notes[noteName], v.Candidate) {
		return nil
	}
	return Remove(v.Record.Notes, func(w Waiter) bool { return w.Candidate == v.Candidate })
}

// Closing makes sure that garbage leaves room for a term's outcome.
func (Recorder) Closing(_ lease.Closing, notes lease.Notes) { dropGarbage(notes) }
