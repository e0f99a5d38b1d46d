package election

import (
	"time"

	"leaderexec/lock/lease"
)

// With --ride-out auto, a term states a longer duration as it gets older. That is safe because the
// holder's deadlines come from the duration in its last confirmed write, and any later write that
// a rival may have seen states at least as much.

// growDuration sets the duration that the next renewal states.
func (e *Election) growDuration(t *tracker, next *lease.Record) {
	term := &t.claim.term
	// After a failover, waiters assume the recorded longest duration. So that must be stored first.
	isRecorded := t.seen.Record.Longest() >= t.timing.Stated().Lease
	if !isRecorded {
		lease.RaiseLongest(t.timing)(next.Annotations)
	}
	if isRecorded && e.status.Phase == Leading {
		age := e.now.Mono.Sub(e.termBeganAt)
		term.Seconds = max(term.Seconds, int32(t.timing.StatedAt(age).Lease/time.Second))
	}
	next.Spec.Seconds = term.Seconds
}

// copyDurationToTerm keeps the term's annotation in agreement with the spec. Waiters rely on the
// annotation if someone edits the spec by hand.
func copyDurationToTerm(next lease.Record) {
	if lease.TermAnnotation.Read(next.Annotations).Seconds != next.Spec.Seconds {
		lease.TermAnnotation.Amend(next.Annotations, func(term *lease.TermInfo) { term.Seconds = next.Spec.Seconds })
	}
}

// stated returns the Timing of the last confirmed write.
func (c *claim) stated(timing lease.Timing) lease.Timing {
	return timing.Stating(c.sent[0].spec.Duration())
}

// leastTenure returns the shortest wait that is safe for a growing term whose spec has changed to
// r's. A restore can bring back a write that states less than the holder has since confirmed.
// o.Term is already r's, and the other fields still describe the previous Record.
func (o *Observation) leastTenure(r lease.Record, oldTerm lease.TermInfo) time.Duration {
	if !o.Term.Grows || !o.Term.Open() || o.Term.Nonce != oldTerm.Nonce {
		return 0
	}
	old := o.Record
	wentBack := r.Spec.Renewed < old.Spec.Renewed || r.Spec.Seconds < old.Spec.Seconds
	if wentBack {
		return max(o.Tenure, old.Longest())
	}
	return o.Tenure
}
