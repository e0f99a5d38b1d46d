// Package history remembers a Lease's last terms, and when its command last succeeded.
package history

import (
	"encoding/json"
	"slices"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/feature/trigger"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

const noteName lease.NoteName = "history"

const (
	rememberedTerms = 10
	// maxNoteLength is more than ten terms can take. A longer note is garbage.
	maxNoteLength = 12 << 10
	// nameLength bounds a user's or a host's name.
	nameLength = 64
	// askerLength does so for whoever asked for a step-down, and keeps ten terms within maxNoteLength.
	askerLength = 32
)

// history has the oldest term first.
type history struct {
	Format int `json:"v"`
	// Terms stay as they were written: a release waits for this note, and has no need to read them.
	Terms []json.RawMessage `json:"terms"`
	// SucceededAt is in Unix seconds.
	SucceededAt int64 `json:"succeededAt,omitempty"`
}

// A Term is what a Lease remembers of one. Its times are Unix seconds.
type Term struct {
	Holder string       `json:"holder"`
	Start  int64        `json:"start"`
	End    int64        `json:"end"`
	Reason lease.Reason `json:"reason"`
	Exit   int          `json:"exit,omitempty"`
	lease.About
	// StepDown is who asked for that, and why.
	StepDown lease.About `json:"stepDown,omitzero"`
}

// Recorder records each term that is closed. Every candidate has it.
type Recorder struct{ election.Base }

// Closing implements [election.Feature].
func (Recorder) Closing(c lease.Closing, notes lease.Notes) {
	if c.Outcome.Reason == "" {
		return
	}
	past := Term{
		Holder: lease.Clip(c.Spec.Holder, lease.MaxIdentityLength), Start: c.Term.Acquired.Time().Unix(), End: c.End().Unix(), Reason: c.Outcome.Reason, Exit: c.Outcome.Exit,
		About: clipped(c.Term.About, nameLength),
	}
	if request := yield.To(c.Term, notes); request.Reason == lease.StepDown {
		past.StepDown = clipped(request.About, askerLength)
	}
	if len(notes[noteName]) > maxNoteLength {
		delete(notes, noteName)
	}
	lease.AmendNote(notes, noteName, func(note *history) {
		note.Format, note.Terms = max(note.Format, lease.NoteFormat), lease.Newest(append(note.Terms, lease.Encode(past)), rememberedTerms)
		if c.Outcome.Result == lease.Succeeded {
			note.SucceededAt = c.At.Unix()
		}
	})
}

func clipped(a lease.About, nameLength int) lease.About {
	return lease.About{Message: lease.Clip(a.Message, lease.MaxMessageLength), User: lease.Clip(a.User, nameLength), Host: lease.Clip(a.Host, nameLength)}
}

// Of returns a Lease's last terms, newest first.
func Of(r lease.Record) []Term {
	var terms []Term
	for _, text := range slices.Backward(lease.Newest(lease.ReadNote[history](r.Notes, noteName).Terms, rememberedTerms)) {
		var term Term
		if json.Unmarshal(text, &term) == nil {
			terms = append(terms, term)
		}
	}
	return terms
}

// LastSuccess returns when a command last succeeded, or the zero time. On a Lease
// that has periods only their runs and triggered ones count, or any plain run would hide their failures.
func LastSuccess(r lease.Record) time.Time {
	last, ofKey := runs.LastSuccess(r)
	if len(runs.Periods(r)) == 0 && schedule.Of(r) == "" {
		last = max(ofKey, lease.ReadNote[history](r.Notes, noteName).SucceededAt)
	}
	if last = max(last, trigger.LastSuccess(r)); last <= 0 {
		return time.Time{}
	}
	return time.Unix(last, 0).UTC()
}
