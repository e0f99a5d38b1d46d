package lock

import (
	"errors"
	"slices"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// NewLateRecord returns the run that a term began and, unless the last Record shows
// its outcome, an Edit that tries for the given time to write it. That changes
// notes alone, so it needs no term.
func NewLateRecord(began, last lease.Record, outcome lease.Outcome, limit time.Duration) (lease.Run, *Edit) {
	term, _ := began.Term()
	for _, name := range runNotes {
		runs := lease.ReadRuns(began, name)
		i := slices.IndexFunc(runs, func(run lease.Run) bool { return run.Result == lease.Started && run.Nonce == term.Nonce })
		if i < 0 {
			continue
		}
		late := lateRun{note: name, run: runs[i], outcome: outcome}
		if now, found := late.in(last); found && now.Result == outcome.Result {
			break
		}
		return late.run, &Edit{limit: limit, next: late.next}
	}
	return lease.Run{}, nil
}

type lateRun struct {
	note    lease.NoteName
	run     lease.Run
	outcome lease.Outcome
}

// is tells the run from a later one of its key. Whoever calls it interrupted removes its nonce.
func (l lateRun) is(other lease.Run) bool {
	return other.Key == l.run.Key && other.Tries == l.run.Tries && other.By == l.run.By &&
		(other.Nonce == "" || other.Nonce == l.run.Nonce)
}

func (l lateRun) in(r lease.Record) (lease.Run, bool) {
	runs := lease.ReadRuns(r, l.note)
	if i := slices.IndexFunc(runs, l.is); i >= 0 && r.Exists() {
		return runs[i], true
	}
	return lease.Run{}, false
}

func (l lateRun) next(v election.View) election.Step {
	switch now, found := l.in(v.Record); {
	case found && now.Result == l.outcome.Result:
		return finished
	case !found || now.Result != lease.Started && now.Result != lease.Interrupted:
		return failed(errors.New("a later run has started, or the key has been forgotten"))
	}
	return election.Step{Amend: func(notes lease.Notes) {
		if v.Term.Nonce == l.run.Nonce {
			closeTerm(v.Record.Spec, notes, l.outcome, v.Now)
		}
		amendRuns(notes, l.note, func(list []lease.Extensible[lease.Run]) []lease.Extensible[lease.Run] {
			for i := range list {
				if run := &list[i].Known; l.is(*run) {
					endRun(run, l.outcome, v.Now.Wall)
				}
			}
			return list
		})
	}}
}
