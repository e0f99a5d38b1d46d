package priority

import (
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// A Claim records a candidate's priority with its term, and asks a lower holder to yield.
type Claim struct {
	election.Base
	Priority Priority
	// PreemptAfter is how long to stand by before asking.
	PreemptAfter time.Duration
}

// Acquiring implements [election.Feature].
func (c Claim) Acquiring(_ election.View, term *lease.TermNote, _ lease.Notes) {
	term.Priority = c.Priority.String()
}

// Waiting leaves alone a holder that has no priority, runs a key, or is not leaderexec.
func (c Claim) Waiting(v election.View) election.Advice {
	holder := Stored(v.Term.Priority)
	if _, asked := yield.Pending(v); asked || v.Paused() || !v.Current || !v.Held() || v.Term.Once || holder.IsZero() || c.Priority.Compare(holder) <= 0 {
		return election.Advice{}
	}
	at := v.Began.Add(c.PreemptAfter)
	if f, found := lease.ReadNote[failures](v.Record.Notes, noteName).find(c.Priority); found {
		at = max(at, f.Ends(v))
	}
	if v.Now.Mono < at {
		return election.Advice{AskAgain: at}
	}
	return election.Advice{Preempt: yield.Ask(v, yield.Request{Reason: lease.Preempted, Priority: c.Priority.String()})}
}
