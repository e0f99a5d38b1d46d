package election

import (
	"fmt"
	"slices"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// beginTerm starts the term on the given Leases, all of which must be held.
func (e *Election) beginTerm(leases []*tracker) {
	holding := Holding{Slot: leases[0].index}
	for _, t := range leases {
		holding.Leases = append(holding.Leases, HeldLease{Name: t.name, UID: t.seen.Record.UID})
		holding.Token = max(holding.Token, t.claim.token)
		t.claim.rollback.allowed = e.mayPutBack()
	}
	for _, t := range e.leases {
		t.pace.TermBegan(e.now.Mono)
	}
	e.term = leases
	e.termBeganAt = e.now.Mono
	e.stall = stall{}
	e.status.Phase = Leading
	e.status.Held = holding
}

func (e *Election) inTerm(t *tracker) bool { return slices.Contains(e.term, t) }

// checkDeadline runs before each event is handled, so that a late reply cannot revive a term or
// an acquisition that has passed its renew deadline.
func (e *Election) checkDeadline(now lease.Now) {
	if e.status.Phase == Waiting {
		e.markLapsedClaims(now.Mono)
	}
	if e.status.Phase == Leading && now.Mono >= e.status.StopAt {
		e.loseTerm(ErrOverdue)
	}
}

func (e *Election) loseTerm(why error) {
	e.status.Phase = Lost
	e.status.Err = why
}

// lead is one step of the Leading and Lost phases.
func (e *Election) lead() {
	if e.status.Phase == Leading && e.config.Timing.RideOut > 0 {
		for _, t := range e.term {
			if t.claimIs(held) {
				e.updatePeers(t)
			}
		}
	}
	e.checkOwnership()
	if e.status.Phase == Leading {
		e.setDeadlines()
	}
	for _, t := range e.leases {
		if e.inTerm(t) {
			e.maintain(t)
		} else {
			e.cleanUpAfterWaiting(t)
		}
	}
}

// checkOwnership ends the term if any of its Leases no longer has a spec that we sent.
func (e *Election) checkOwnership() {
	for _, t := range e.term {
		if t.claimIs(held) {
			continue
		}
		if t.claimIs(guarded) {
			e.loseTerm(ErrOverdue) // The guard has been stopping the job since its deadline.
			continue
		}
		// A rival may be starting its job right now, so there is no time for a graceful stop.
		e.loseTerm(fmt.Errorf("%w of Lease %q", ErrTaken, t.name))
		e.status.StopAt = min(e.status.StopAt, e.now.Mono)
		e.status.KillAt = min(e.status.KillAt, e.now.Mono)
	}
}

// setDeadlines takes the earliest deadlines among the term's Leases.
func (e *Election) setDeadlines() {
	earliest := deadlines{stopAt: clock.Never, killAt: clock.Never}
	recorded := true
	for _, t := range e.term {
		d := t.claim.deadlines(t.timing)
		earliest.killAt = min(earliest.killAt, d.killAt)
		if d.stopAt < earliest.stopAt {
			earliest.stopAt = d.stopAt
			earliest.limitedBy = d.limitedBy
		}
		recorded = recorded && t.seen.Term.Closed
	}
	e.status.StopAt = earliest.stopAt
	e.status.KillAt = earliest.killAt
	e.status.Recorded = recorded
	e.wakeBy(earliest.stopAt)
	if e.config.Timing.RideOut > 0 {
		e.describeRide(earliest.limitedBy)
	}
}

// maintain watches and renews one of the term's Leases. It continues after the term is lost:
// a new holder ends the job's grace period early, and a job that cannot be killed needs renewals.
func (e *Election) maintain(t *tracker) {
	e.keepWatching(t)
	if t.claim != nil && t.claim.state != taken {
		amend := e.features.Leading(e.viewOf(t))
		e.renewIfDue(t, amend)
	}
}

// cleanUpAfterWaiting handles a Lease that is not part of the term, such as another slot.
// It releases the Lease if we acquired it too, and removes what we wrote there as a waiter.
func (e *Election) cleanUpAfterWaiting(t *tracker) {
	e.release(t, lease.Outcome{})
	finished := false
	if t.claim == nil {
		finished = e.withdraw(t, e.termBeganAt.Add(t.timing.Lease))
	}
	needed := e.strategy.followDuringTerm(t)
	if finished && !needed {
		e.stopWatching(t)
	}
}

// renewIfDue renews once every retry period, and immediately if there is something to write.
func (e *Election) renewIfDue(t *tracker, amend lease.Amendment) {
	e.catchUp(t)
	if !t.readyToSend(e.now.Mono) {
		return
	}
	dueAt := t.claim.confirmed.Add(t.timing.Retry)
	if e.now.Mono < dueAt && amend == nil && !e.hasUnwrittenChange(t) {
		e.wakeBy(dueAt)
		return
	}
	e.renew(t, amend)
}

func (e *Election) hasUnwrittenChange(t *tracker) bool {
	needsRestoring := !t.seen.Record.Exists() || t.seen.Term.Nonce == "" || t.claim.rollback.pending
	hasOutcome := e.outcome != nil && !t.seen.Term.Closed
	peersChanged := t.timing.RideOut > 0 && !slices.Equal(t.claim.admittedPeers(), t.seen.Peers.Admitted)
	return needsRestoring || hasOutcome || peersChanged
}

func (e *Election) renew(t *tracker, amend lease.Amendment) {
	next := t.claim.nextWrite(&t.seen)
	amend.Apply(next.Annotations)
	if e.outcome != nil {
		lease.Close(next, *e.outcome, e.now.Wall, e.features.Closing)
	}
	t.pace.MarkHolderWrite(next)
	if t.timing.Grows {
		e.growDuration(t, &next)
	}
	t.claim.stamp(e.now, &next, t.timing)
	if t.timing.Grows {
		copyDurationToTerm(next)
	}
	if t.timing.RideOut > 0 {
		t.claim.listPeers(e.now.Mono, next)
		t.claim.removeDeadOffers(next.Annotations, t.timing)
	}
	e.write(t, toRenew, next)
}
