package runs

import (
	"errors"
	"slices"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// RecordLate is for a term whose release may not have recorded its outcome, for example during an
// outage. It takes the Lease as the term acquired it and as it was last seen, and returns the key
// of the term's run with an Edit that records the outcome.
//
// The Edit is nil if the term had no run, or if the last Record already shows the outcome.
func RecordLate(began, last lease.Record, outcome lease.Outcome) (key string, record edit.Edit) {
	annotation, run, found := findStarted(began)
	late := lateOutcome{annotation: annotation, run: run, outcome: outcome}
	if !found || late.storedResult(last) == outcome.Result {
		return "", nil
	}
	return run.Key, late.step
}

// A lateOutcome has yet to be recorded for its run.
type lateOutcome struct {
	annotation runsAnnotation
	// run is the entry as its term started it.
	run     Run
	outcome lease.Outcome
}

// isSameRun reports whether an entry is this run, and not a later run of the same key. The nonce
// alone cannot tell, because a candidate that records the run as interrupted removes it.
func (l lateOutcome) isSameRun(other Run) bool {
	sameStart := other.Key == l.run.Key && other.Tries == l.run.Tries && other.By == l.run.By
	hasOtherNonce := other.Nonce != "" && other.Nonce != l.run.Nonce
	return sameStart && !hasOtherNonce
}

// storedResult returns NotRun if the Lease no longer has this run.
func (l lateOutcome) storedResult(r lease.Record) lease.RunResult {
	list := readList(r, l.annotation).Runs
	i := slices.IndexFunc(list, l.isSameRun)
	if i < 0 || !r.Exists() {
		return lease.NotRun
	}
	return list[i].Result
}

func (l lateOutcome) step(v election.View) edit.Step {
	stored := l.storedResult(v.Record)
	if stored == l.outcome.Result {
		return edit.Finish(nil)
	}
	if stored != lease.Started && stored != lease.Interrupted {
		return edit.Finish(errors.New("a later run has started, or the key has been forgotten"))
	}
	return edit.Step{Amend: func(annotations lease.Annotations) {
		if v.Term.Nonce == l.run.Nonce {
			v.CloseTerm(annotations, l.outcome)
		}
		// Another candidate may have closed the term already, and recorded the run as interrupted.
		l.annotation.Amend(annotations, func(list *editableList) {
			if run := list.find(l.isSameRun); run != nil && run.Result != l.outcome.Result {
				run.end(l.outcome, v.Now.Wall)
			}
		})
	}}
}
