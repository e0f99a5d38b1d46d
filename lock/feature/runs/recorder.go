package runs

import (
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// maxDeaths is the number of dead runners after which a period has failed, because its run may be
// what kills them.
const maxDeaths = 3

// Recorder records the outcome of a term's run. Every candidate has this feature, because the next
// holder closes a dead holder's term, whatever its own flags.
type Recorder struct{ election.Base }

// Closing implements [election.Feature].
func (Recorder) Closing(c lease.Closing, annotations lease.Annotations) {
	if !c.Term.Once {
		return
	}
	if keysAnnotation.Mentions(annotations, c.Term.Nonce) {
		keysAnnotation.Amend(annotations, func(list *editableList) { list.closeRun(c) })
	}
	if periodsAnnotation.Mentions(annotations, c.Term.Nonce) {
		periodsAnnotation.Amend(annotations, func(list *editableList) {
			run := list.closeRun(c)
			if run != nil && c.Outcome.Reason == lease.Died {
				run.countDeath()
			}
		})
	}
}

// closeRun records the outcome of the term's run, and returns that run. It returns nil if the term
// has no run in this list, or never started its job.
func (l *editableList) closeRun(c lease.Closing) *Run {
	run := l.find(func(run Run) bool { return run.Nonce == c.Term.Nonce })
	if run == nil {
		return nil
	}
	run.end(c.Outcome, c.At)
	if c.Outcome.Result == lease.NotRun {
		l.undoStart(run)
		return nil
	}
	return run
}

// undoStart is for a term that never started its job. The result of any earlier term has been
// overwritten, so that term counts as interrupted.
func (l *editableList) undoStart(run *Run) {
	if run.Tries <= 1 {
		l.remove(run.Key)
		return
	}
	run.Tries--
	run.markInterrupted()
}

func (r *Run) countDeath() {
	r.Deaths++
	if r.Deaths >= maxDeaths {
		r.Result = lease.Failed
	}
}

// closeIfAbandoned returns the advice for a run that is not settled. If its runner's term has
// expired, the candidate records the run as interrupted before it decides what to do about it.
// That write proves that the candidate's view was current, and spares later candidates the wait.
func closeIfAbandoned(v election.View, run Run) election.Advice {
	if run.Result != lease.Started || v.Unavailable() {
		return election.Advice{}
	}
	if v.Now.Mono < v.FirstTurnAt() {
		// After an outage, the runner gets a head start to record its own outcome.
		return election.Advice{NotBefore: v.FirstTurnAt()}
	}
	return election.Advice{Amend: func(annotations lease.Annotations) { v.CloseTerm(annotations, lease.Abandoned) }}
}
