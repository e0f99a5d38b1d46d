package lock

import (
	"time"

	"leaderexec/lock/lease"
)

// Preempt asks a holder of lower priority to yield, after standing by for the given time.
func Preempt(priority Priority, after time.Duration) Policy {
	return preempt{priority: priority, after: after}
}

type preempt struct {
	defaults
	priority Priority
	after    time.Duration
}

func (p preempt) Decide(v View) Verdict {
	if _, asked := yieldAsked(v.Sight); asked || !v.Current || !v.Held() || !preemptible(v.Term) ||
		p.priority.Compare(storedPriority(v.Term.Priority)) <= 0 {
		return Verdict{}
	}
	at := v.Began.Add(p.after)
	if f, found := findFailure(lease.ReadNote[failures](v.Record.Notes, failuresNote), p.priority); found {
		at = max(at, f.ends(v))
	}
	if v.Now.Mono < at {
		return Verdict{AskAgain: at}
	}
	return Verdict{Amend: func(r *lease.Record) {
		askToYield(r.Notes, v.Term, Preempted, p.priority)
		// In the same write, or a quick release would go to a lower bidder.
		if p.priority.Compare(storedPriority(standingBid(r.Notes).Priority)) > 0 {
			placeBid(r.Notes, v, p.priority)
		}
	}}
}

// blameAbsentBidder counts it as a failure when a priority stopped the last
// holder and then did not take the Lease, so that it cannot do so in a loop.
func blameAbsentBidder(v View, successor Priority, notes lease.Notes) {
	yield := lease.ReadNote[Yield](notes, yieldNote)
	if yield.Reason == Preempted && yield.Nonce == v.Term.Nonce && storedPriority(yield.Priority).Compare(successor) > 0 {
		noteFailure(notes, yield.Priority, v.Timing.Lease, v.Now.Wall)
	}
}
