// Package runs remembers on the Lease which keys and periods have run, so that each runs once.
package runs

import (
	"slices"
	"strings"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// The notes. Both have the same form.
const (
	keysNote    lease.NoteName = "keys"
	periodsNote lease.NoteName = "periods"
)

var noteNames = [...]lease.NoteName{keysNote, periodsNote}

const (
	// MaxKeyLength keeps a Lease small.
	MaxKeyLength  = 128
	listedKeys    = 32
	listedPeriods = 4
	runnerLength  = 48
	// maxDeaths is after how many dead runners a period has failed: its run may be what kills them.
	maxDeaths = 3
)

// A Run is what a Lease remembers of one key or period.
type Run struct {
	// Key is the user's, or the start of the period in RFC 3339.
	Key    string          `json:"key"`
	Result lease.RunResult `json:"result"`
	Exit   int             `json:"exit,omitempty"`
	Tries  int             `json:"tries"`
	At     int64           `json:"at"` // Unix seconds of the last change.
	By     string          `json:"by,omitempty"`
	// Deaths counts the runners of a period that have died.
	Deaths int `json:"deaths,omitempty"`
	// Job is set for a period.
	Job
	// FailedAt is in Unix milliseconds.
	FailedAt int64 `json:"failedAt,omitempty"`
	// Nonce names the term, while the Result is Started.
	Nonce string `json:"nonce,omitempty"`
}

func (r *Run) end(outcome lease.Outcome, wall time.Time) {
	r.Result, r.Exit, r.At, r.Nonce = outcome.Result, outcome.Exit, wall.Unix(), ""
	if outcome.Result == lease.Failed {
		r.FailedAt = wall.UnixMilli()
	}
}

// noteOf is the note, with the oldest run first. Reading it needs no room for unknown keys.
type noteOf[R any] struct {
	Format int `json:"v"`
	List   []R `json:"runs"`
	// These stand for the successes that the list has no room for: of keys, and the last one of a period.
	Earlier     keySums `json:"earlier,omitempty"`
	SucceededAt int64   `json:"succeededAt,omitempty"`
}

type storedNote noteOf[lease.Extensible[Run]]

// readNote shows a run as interrupted if its term ended without recording an outcome.
func readNote(r lease.Record, name lease.NoteName) noteOf[Run] {
	note := lease.ReadNote[noteOf[Run]](r.Notes, name)
	for i := range note.List {
		if run := &note.List[i]; run.Result == lease.Started {
			if term, _ := r.Term(); run.Nonce != term.Nonce || !term.Open() || term.Closed {
				run.Result, run.Exit, run.Nonce = lease.Interrupted, lease.ExitInterrupted, ""
			}
		}
	}
	return note
}

// Keys returns the runs of keys that a Lease lists, oldest first.
func Keys(r lease.Record) []Run { return readNote(r, keysNote).List }

// HasKeys reports whether a Lease remembers any key, listed or not.
func HasKeys(r lease.Record) bool {
	note := readNote(r, keysNote)
	return len(note.List) > 0 || note.Earlier != ""
}

// Periods returns the runs of periods, oldest first.
func Periods(r lease.Record) []Run { return readNote(r, periodsNote).List }

// LastSuccess returns when a period last succeeded and when a key did, in Unix seconds.
func LastSuccess(r lease.Record) (ofPeriod, ofKey int64) {
	last := func(note noteOf[Run]) int64 {
		for _, run := range note.List {
			if run.Result == lease.Succeeded {
				note.SucceededAt = max(note.SucceededAt, run.At)
			}
		}
		return note.SucceededAt
	}
	return last(readNote(r, periodsNote)), last(readNote(r, keysNote))
}

// find returns nil if no run matches.
func (n *storedNote) find(matches func(Run) bool) *Run {
	for i := range n.List {
		if matches(n.List[i].Known) {
			return &n.List[i].Known
		}
	}
	return nil
}

func (n *storedNote) remove(key string) {
	n.List = slices.DeleteFunc(n.List, func(e lease.Extensible[Run]) bool { return e.Known.Key == key })
}

// start marks a run as started by the given term, as the newest of at most keep.
func start(notes lease.Notes, name lease.NoteName, keep int, term *lease.TermNote, run Run) {
	term.Once = true
	run.Result, run.Tries, run.By, run.Nonce = lease.Started, 1, lease.Clip(run.By, runnerLength), term.Nonce
	lease.AmendNote(notes, name, func(note *storedNote) {
		list, entry := note.List, lease.Extensible[Run]{}
		if i := slices.IndexFunc(list, func(e lease.Extensible[Run]) bool { return e.Known.Key == run.Key }); i >= 0 {
			entry, run.Tries, run.Deaths = list[i], list[i].Known.Tries+1, list[i].Known.Deaths
			list = slices.Delete(list, i, i+1)
		}
		entry.Known = run
		list = append(list, entry)
		if name == periodsNote {
			slices.SortStableFunc(list, func(a, b lease.Extensible[Run]) int { return strings.Compare(a.Known.Key, b.Known.Key) })
		}
		if name == keysNote && len(list) > keep {
			// A success is remembered without its entry, and a failure is not. So an old success goes first.
			if i := slices.IndexFunc(list[:keep/2], func(e lease.Extensible[Run]) bool { return e.Known.Result == lease.Succeeded }); i > 0 {
				list = slices.Concat(list[i:i+1], list[:i], list[i+1:])
			}
		}
		note.Format, note.List = max(note.Format, lease.NoteFormat), lease.Newest(list, keep)
		for _, dropped := range list[:len(list)-len(note.List)] {
			if dropped.Known.Result == lease.Succeeded && name == keysNote {
				note.Earlier = note.Earlier.with(dropped.Known.Key)
			} else if dropped.Known.Result == lease.Succeeded {
				note.SucceededAt = max(note.SucceededAt, dropped.Known.At)
			}
		}
	})
}

// Recorder records the outcome of a term's run. Every candidate has it, because a dead holder's term is closed by whoever comes next.
type Recorder struct{ election.Base }

// Closing implements [election.Feature].
func (Recorder) Closing(c lease.Closing, notes lease.Notes) {
	for _, name := range noteNames {
		if c.Term.Once && strings.Contains(notes[name], c.Term.Nonce) {
			lease.AmendNote(notes, name, func(note *storedNote) { note.close(c, name == periodsNote) })
		}
	}
}

func (n *storedNote) close(c lease.Closing, countDeaths bool) {
	run := n.find(func(run Run) bool { return run.Nonce == c.Term.Nonce })
	if run == nil {
		return
	}
	run.end(c.Outcome, c.At)
	switch {
	case c.Outcome.Result == lease.NotRun && run.Tries <= 1:
		n.remove(run.Key)
	case c.Outcome.Result == lease.NotRun:
		run.Result, run.Exit, run.Tries = lease.Interrupted, lease.ExitInterrupted, run.Tries-1
	case c.Outcome.Reason == lease.Died && countDeaths:
		run.Deaths++
		if run.Deaths >= maxDeaths {
			run.Result = lease.Failed
		}
	}
}
