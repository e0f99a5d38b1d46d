package trigger

import (
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Recorder records the outcome of a triggered run. Every candidate has this feature, because the
// next holder closes a dead holder's term, whatever its own flags.
type Recorder struct{ election.Base }

// Closing implements [election.Feature].
func (Recorder) Closing(c lease.Closing, annotations lease.Annotations) {
	if !c.Term.Once || !triggerAnnotation.Mentions(annotations, c.Term.Nonce) {
		return
	}
	triggerAnnotation.Amend(annotations, func(list *requestList) {
		request := list.find(func(r Request) bool { return r.Nonce == c.Term.Nonce })
		if request == nil {
			return
		}
		request.end(c.Outcome)
		if c.Outcome.Result == lease.Succeeded {
			list.SucceededAt = c.At.Unix()
		}
	})
}

// end records the outcome of the request's term.
func (r *Request) end(outcome lease.Outcome) {
	r.Nonce = ""
	r.Result = outcome.Result
	r.Exit = outcome.Exit
	if outcome.Result != lease.NotRun {
		return
	}
	switch outcome.Reason {
	case "", lease.Lost, lease.Signalled:
		r.Exit = 0 // The term ended before its job began, so the request waits for another one.
	default:
		r.Result = lease.Failed // The job could not be started.
	}
}
