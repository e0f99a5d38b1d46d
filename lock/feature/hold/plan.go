package hold

import (
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// Max is the longest hold.
const Max = 366 * 24 * time.Hour

var planAnnotation = lease.Annotation[plan]{Name: "hold"}

// A plan describes the holds before and after one term. It is stored on the Lease so that the guard
// can make the hold if leaderexec dies.
type plan struct {
	Format lease.Format `json:"v"`
	Nonce  string       `json:"nonce"`
	// Seconds is the length of the hold that is to follow the term, or 0 for none.
	Seconds int64 `json:"seconds,omitempty"`
	// PreviousEnd is when the hold that the term took over would have ended, in Unix seconds.
	PreviousEnd int64 `json:"resumed,omitempty"`
}

// Involves reports whether the current term has taken over a hold, or is to leave one.
func Involves(v election.View) bool {
	return v.TermIsCurrent && planAnnotation.Read(v.Record.Annotations).Nonce == v.Term.Nonce
}

// Follows reports whether a term that ends for this reason leaves the hold that it planned.
func Follows(reason lease.Reason) bool {
	switch reason {
	case lease.Exited, lease.Signalled, lease.OutOfTime, lease.Died:
		return true
	default:
		return false
	}
}

// After is the feature for --hold. It plans a hold of the given length after each term.
type After struct {
	election.Base
	Length time.Duration
}

// Acquiring implements [election.Feature].
func (a After) Acquiring(_ election.View, term *lease.TermInfo, annotations lease.Annotations) {
	seconds := (a.Length + time.Second - 1) / time.Second // Rounded up.
	planAnnotation.Write(annotations, plan{Nonce: term.Nonce, Seconds: int64(seconds)})
}

// Recorder carries out a term's plan.
// Every candidate has it, and so does the guard.
type Recorder struct{ election.Base }

// Acquiring removes an earlier term's plan, and records the end of a hold that is taken over.
// [After] has already written the new term's plan, if there is one.
func (Recorder) Acquiring(v election.View, term *lease.TermInfo, annotations lease.Annotations) {
	planned := planAnnotation.Read(annotations)
	if planned.Nonce != term.Nonce {
		planAnnotation.Delete(annotations)
		planned = plan{Nonce: term.Nonce}
	}
	if v.Hold() == election.OwnHold {
		end, _ := v.Record.HoldEnds()
		planned.PreviousEnd = end.Unix()
		planAnnotation.Write(annotations, planned)
	}
}

// Closing decides whether a hold follows the term, and removes the plan if none does.
func (Recorder) Closing(c lease.Closing, annotations lease.Annotations) {
	planned := planAnnotation.Read(annotations)
	askedToStepDown := yield.RequestTo(c.Term, annotations).Reason == lease.StepDown
	neverBegan := c.Outcome.Reason == ""
	switch {
	case planned.Nonce != c.Term.Nonce || askedToStepDown:
		planAnnotation.Delete(annotations)
	case neverBegan && planned.PreviousEnd > c.At.Unix():
		planned.Seconds = planned.PreviousEnd - c.At.Unix() // The previous hold continues unchanged.
		planAnnotation.Write(annotations, planned)
	case !Follows(c.Outcome.Reason):
		planAnnotation.Delete(annotations)
	}
}

// HoldAfter returns the length in the plan that Closing has left.
func (Recorder) HoldAfter(annotations lease.Annotations) time.Duration {
	planned := planAnnotation.Read(annotations)
	if planned.Seconds <= 0 || planned.Nonce != lease.TermAnnotation.Read(annotations).Nonce {
		return 0
	}
	seconds := min(planned.Seconds, int64(Max/time.Second))
	return time.Duration(seconds) * time.Second
}
