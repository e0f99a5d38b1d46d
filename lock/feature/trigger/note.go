// Package trigger has one of a schedule's candidates run its command now, and brings back the outcome.
package trigger

import (
	"slices"
	"strings"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

const noteName lease.NoteName = "trigger"

const (
	// room bounds the requests, those that have ended included.
	room         = 8
	runnerLength = 48
	// maxNoteLength is more than a full list can take. A longer note is garbage.
	maxNoteLength = 8 << 10
)

// A Request is for one run. Its times are Unix seconds.
type Request struct {
	ID string `json:"id"`
	At int64  `json:"at"`
	// Expires keeps one whose asker was killed from running much later.
	Expires int64 `json:"expires"`
	// Result is empty until a candidate takes it up. Nonce names that one's term.
	Result lease.RunResult `json:"result,omitempty"`
	Nonce  string          `json:"nonce,omitempty"`
	By     string          `json:"by,omitempty"`
	Exit   int             `json:"exit,omitempty"`
}

// Time is when it was made.
func (r Request) Time() time.Time { return time.Unix(r.At, 0).UTC() }

func (r Request) waits(wall time.Time) bool {
	return r.Result == lease.NotRun && wall.Unix() <= r.Expires
}

// note has the oldest request first.
type note struct {
	Format      int       `json:"v"`
	Requests    []Request `json:"requests,omitempty"`
	SucceededAt int64     `json:"succeededAt,omitempty"`
}

func (n *note) find(id string) *Request {
	if i := slices.IndexFunc(n.Requests, func(r Request) bool { return r.ID == id }); i >= 0 {
		return &n.Requests[i]
	}
	return nil
}

// readNote shows a run as interrupted if its term ended without recording an outcome.
func readNote(r lease.Record) note {
	if len(r.Notes[noteName]) > maxNoteLength || !r.Exists() {
		return note{}
	}
	n := lease.ReadNote[note](r.Notes, noteName)
	for i := range n.Requests {
		if request := &n.Requests[i]; request.Result == lease.Started {
			if term, _ := r.Term(); request.Nonce != term.Nonce || !term.Open() || term.Closed {
				request.Result, request.Exit = lease.Interrupted, lease.ExitInterrupted
			}
		}
	}
	return n
}

func amendNote(notes lease.Notes, change func(*note)) {
	if len(notes[noteName]) > maxNoteLength {
		delete(notes, noteName)
	}
	lease.AmendNote(notes, noteName, func(n *note) {
		change(n)
		n.Format = max(n.Format, lease.NoteFormat)
	})
}

// LastSuccess is when a triggered run last succeeded, in Unix seconds.
func LastSuccess(r lease.Record) int64 { return readNote(r).SucceededAt }

// Recorder records the outcome of a triggered run. Every candidate has it.
type Recorder struct{ election.Base }

// Closing implements [election.Feature].
func (Recorder) Closing(c lease.Closing, notes lease.Notes) {
	if !c.Term.Once || !strings.Contains(notes[noteName], c.Term.Nonce) {
		return
	}
	amendNote(notes, func(n *note) {
		i := slices.IndexFunc(n.Requests, func(r Request) bool { return r.Nonce == c.Term.Nonce })
		if i < 0 {
			return
		}
		request, outcome := &n.Requests[i], c.Outcome
		switch {
		case outcome.Result == lease.Succeeded:
			n.SucceededAt = c.At.Unix()
		case outcome.Result != lease.NotRun:
		case outcome.Reason == "" || outcome.Reason == lease.Lost || outcome.Reason == lease.Signalled:
			outcome.Exit = 0 // Nothing has run, so it waits for another.
		default:
			outcome.Result = lease.Failed
		}
		request.Result, request.Exit, request.Nonce = outcome.Result, outcome.Exit, ""
	})
}
