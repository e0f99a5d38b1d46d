package lock

import (
	"encoding/json"
	"slices"
	"time"

	"leaderexec/lock/lease"
)

const historyNote lease.NoteName = "history"

const (
	rememberedTerms = 10
	// maxHistoryLength is more than ten terms can take. A longer note is garbage.
	maxHistoryLength = 12 << 10
	// nameLength bounds a user's or a host's name.
	nameLength = 64
)

// history has the oldest term first.
type history struct {
	Format int `json:"v"`
	// Terms stay as they were written: a release waits for this note, and has no need to read them.
	Terms []json.RawMessage `json:"terms"`
	// SucceededAt is in Unix seconds.
	SucceededAt int64 `json:"succeededAt,omitempty"`
}

// A PastTerm is what a Lease remembers of one. Its times are Unix seconds.
type PastTerm struct {
	Holder string       `json:"holder"`
	Start  int64        `json:"start"`
	End    int64        `json:"end"`
	Reason lease.Reason `json:"reason"`
	Exit   int          `json:"exit,omitempty"`
	lease.About
}

// historian records each term that is closed.
type historian struct{ defaults }

func (historian) closing(c lease.Closing, notes lease.Notes) {
	if c.Outcome.Reason == "" {
		return
	}
	past := PastTerm{
		Holder: clip(c.Spec.Holder, MaxIdentityLength), Start: c.Term.Acquired.Time().Unix(), End: c.At.Unix(), Reason: c.Outcome.Reason, Exit: c.Outcome.Exit,
		About: lease.About{Message: clip(c.Term.Message, MaxMessageLength), User: clip(c.Term.User, nameLength), Host: clip(c.Term.Host, nameLength)},
	}
	if c.Outcome.Reason == lease.Died && c.Spec.Renewed != 0 {
		past.End = c.Spec.Renewed.Time().Unix() // Its last sign of life.
	}
	if len(notes[historyNote]) > maxHistoryLength {
		delete(notes, historyNote)
	}
	lease.AmendNote(notes, historyNote, func(note *history) {
		note.Format, note.Terms = max(note.Format, lease.NoteFormat), newest(append(note.Terms, lease.Encode(past)), rememberedTerms)
		if c.Outcome.Result == lease.Succeeded {
			note.SucceededAt = c.At.Unix()
		}
	})
}

// HistoryOf returns a Lease's last terms, newest first.
func HistoryOf(r lease.Record) []PastTerm {
	var terms []PastTerm
	for _, text := range slices.Backward(newest(lease.ReadNote[history](r.Notes, historyNote).Terms, rememberedTerms)) {
		var term PastTerm
		if json.Unmarshal(text, &term) == nil {
			terms = append(terms, term)
		}
	}
	return terms
}

// LastSuccessOf returns when a command last succeeded, or the zero time. On a Lease
// that has periods only their runs count, or any plain run would hide their failures.
func LastSuccessOf(r lease.Record) time.Time {
	note, runs := historyNote, r.Keys()
	if periods := r.Periods(); len(periods) > 0 || ScheduleOf(r) != "" {
		note, runs = lease.PeriodsNote, periods
	}
	last := lease.ReadNote[struct {
		SucceededAt int64 `json:"succeededAt"`
	}](r.Notes, note).SucceededAt
	for _, run := range runs {
		if run.Result == lease.Succeeded {
			last = max(last, run.At)
		}
	}
	if last <= 0 {
		return time.Time{}
	}
	return time.Unix(last, 0).UTC()
}
