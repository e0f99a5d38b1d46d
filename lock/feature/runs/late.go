package runs

import (
	"errors"
	"slices"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// RecordLate returns the key of the run that a term began, and an Edit that writes its
// outcome. The Edit is nil if there was no run, or if the last Record shows that outcome.
func RecordLate(began, last lease.Record, outcome lease.Outcome) (key string, record edit.Edit) {
	term, _ := began.Term()
	for _, name := range noteNames {
		for _, run := range readNote(began, name).List {
			late := lateRun{name, run, outcome}
			if run.Result == lease.Started && run.Nonce == term.Nonce && late.resultIn(last) != outcome.Result {
				return run.Key, late.step
			}
		}
	}
	return "", nil
}

type lateRun struct {
	note    lease.NoteName
	run     Run
	outcome lease.Outcome
}

// is reports whether this is the same run, and not a later one of its key. The nonce is no help: recording a run as interrupted removes it.
func (l lateRun) is(other Run) bool {
	return other.Key == l.run.Key && other.Tries == l.run.Tries && other.By == l.run.By && (other.Nonce == "" || other.Nonce == l.run.Nonce)
}

func (l lateRun) resultIn(r lease.Record) lease.RunResult {
	list := readNote(r, l.note).List
	if i := slices.IndexFunc(list, l.is); i >= 0 && r.Exists() {
		return list[i].Result
	}
	return lease.NotRun
}

func (l lateRun) step(v election.View) edit.Step {
	switch result := l.resultIn(v.Record); {
	case result == l.outcome.Result:
		return edit.Finish(nil)
	case result != lease.Started && result != lease.Interrupted:
		return edit.Finish(errors.New("a later run has started, or the key has been forgotten"))
	}
	return edit.Step{Amend: func(notes lease.Notes) {
		if v.Term.Nonce == l.run.Nonce {
			v.CloseTerm(notes, l.outcome)
		}
		lease.AmendNote(notes, l.note, func(note *storedNote) {
			if run := note.find(l.is); run != nil {
				run.end(l.outcome, v.Now.Wall)
			}
		})
	}}
}
