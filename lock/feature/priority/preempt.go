package priority

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// A Preemptor is the feature of a candidate that has --priority. It records the priority with each
// term, and asks a holder with a lower priority to yield.
type Preemptor struct {
	election.Base
	Priority Priority
	// PreemptAfter is how long to stand by before asking.
	PreemptAfter time.Duration
}

// Acquiring implements [election.Feature].
func (p Preemptor) Acquiring(_ election.View, term *lease.TermInfo, _ lease.Annotations) {
	term.Priority = p.Priority.String()
}

// Waiting implements [election.Feature].
func (p Preemptor) Waiting(v election.View) election.Advice {
	if !p.mayPreempt(v) {
		return election.Advice{}
	}
	preemptAt := p.preemptAt(v)
	if v.Now.Mono < preemptAt {
		return election.Advice{AskAgain: preemptAt}
	}
	request := yield.Request{Reason: lease.Preempted, Priority: p.Priority.String()}
	return election.Advice{Preempt: yield.Ask(v, request)}
}

// mayPreempt reports whether there is a holder that this priority may ask to yield.
func (p Preemptor) mayPreempt(v election.View) bool {
	holder := Stored(v.Term.Priority)
	switch {
	case !v.Unavailable() || !v.TermIsCurrent:
		return false // There is no holder, or it is not leaderexec.
	case v.Paused():
		return false // The holder would stop, and nobody could start.
	case v.Term.Once || holder.IsZero():
		return false // Such a holder would ignore the request.
	case p.Priority.Compare(holder) <= 0:
		return false
	}
	_, alreadyAsked := yield.Pending(v)
	return !alreadyAsked
}

// preemptAt returns when both PreemptAfter and any penalty for this priority's failures are over.
func (p Preemptor) preemptAt(v election.View) clock.Instant {
	at := v.Began.Add(p.PreemptAfter)
	penalty, found := failuresAnnotation.Read(v.Record.Annotations).penaltyOf(p.Priority)
	if found {
		at = max(at, penalty.Ends(v))
	}
	return at
}
