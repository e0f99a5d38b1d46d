package election

import (
	"fmt"
	"slices"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// begin starts the term on the given Leases, all of which are held.
func (e *Election) begin(leases []*tracker) {
	holding := Holding{Slot: leases[0].index}
	for _, t := range leases {
		holding.Leases = append(holding.Leases, HeldLease{Name: t.name, UID: t.seen.Record.UID})
		holding.Token = max(holding.Token, t.claim.token)
	}
	for _, t := range e.leases {
		t.pace.TermBegan(e.now.Mono)
	}
	e.status.Phase, e.status.Held, e.stall, e.ledAt = Leading, holding, stall{}, e.now.Mono
}

func (e *Election) inTerm(t *tracker) bool {
	return slices.ContainsFunc(e.status.Held.Leases, func(l HeldLease) bool { return l.Name == t.name })
}

// expire runs before each event is handled, so that a late reply cannot revive a term that is past its deadline.
func (e *Election) expire(now lease.Now) {
	if e.status.Phase == Leading && now.Mono >= e.status.StopAt {
		e.status.Phase, e.status.Err = Lost, ErrOverdue
	}
}

// lead is the Leading and Lost phases.
func (e *Election) lead() {
	for _, t := range e.leases {
		if e.status.Phase == Leading && t.timing.RideOut > 0 && t.claim != nil && t.claim.state == held && e.inTerm(t) {
			e.tendPeers(t)
		}
	}
	e.setDeadlines()
	for _, t := range e.leases {
		if !e.inTerm(t) {
			e.release(t, lease.Outcome{})
			if withdrawn := t.claim == nil && e.withdraw(t, e.ledAt.Add(t.timing.Lease)); t.role == whole {
				e.keepDeclared(t)
			} else if withdrawn {
				e.stopWatching(t)
			}
			continue
		}
		// A lost term must notice a new holder, to cut the job's grace short. It
		// renews too, since part of its job may be impossible to kill.
		e.keepWatching(t)
		if t.claim != nil && t.claim.state != taken {
			e.renew(t, e.config.Features.Leading(e.View(t.index)))
		}
	}
}

// setDeadlines takes the earliest of all the Leases.
func (e *Election) setDeadlines() {
	s := &e.status
	confirmed, stopAt, killAt, recorded := clock.Never, clock.Never, clock.Never, true
	var weakest *peer
	for _, t := range e.leases {
		switch {
		case !e.inTerm(t):
		case t.claim != nil && t.claim.state == held:
			confirmed, recorded = min(confirmed, t.claim.confirmed), recorded && t.seen.Term.Closed
			stop, kill, limiting := t.claim.deadlines(t.timing)
			if killAt = min(killAt, kill); stop < stopAt {
				stopAt, weakest = stop, limiting
			}
		case t.claim != nil && t.claim.state == guarded:
			s.Phase, s.Err = Lost, ErrOverdue // The guard has been stopping the job since its deadline.
		default:
			// A rival may be starting this instant, so there is no time for grace.
			s.Phase, s.Err = Lost, fmt.Errorf("%w of Lease %q", ErrTaken, t.name)
			s.StopAt, s.KillAt = min(s.StopAt, e.now.Mono), min(s.KillAt, e.now.Mono)
		}
	}
	if s.Phase == Leading {
		s.StopAt, s.KillAt, s.Recorded = stopAt, killAt, recorded
		if e.due(s.StopAt); e.config.Timing.RideOut > 0 {
			e.describeRide(confirmed, weakest)
		}
	}
}

// renew writes once a retry period, or at once if there is something to put back or to note.
func (e *Election) renew(t *tracker, amend lease.Amendment) {
	urgent := amend != nil || !t.seen.Record.Exists() || t.seen.Term.Nonce == "" || e.outcome != nil && !t.seen.Term.Closed
	rides := t.timing.RideOut > 0
	urgent = urgent || rides && !slices.Equal(t.claim.admitted(), t.seen.Peers.Admitted)
	if !e.mayWrite(t) || !urgent && !e.due(t.claim.confirmed.Add(t.timing.Retry)) {
		return
	}
	next := t.claim.next(&t.seen)
	amend.Apply(next.Notes)
	if e.outcome != nil {
		lease.Close(next, *e.outcome, e.now.Wall, e.config.Features.Closing)
	}
	t.pace.MarkHolder(next)
	if t.claim.send(e.now, &next, t.timing); rides {
		t.claim.listPeers(e.now.Mono, next)
		t.claim.pruneOffers(next.Notes, t.timing)
	}
	e.request(t, Write, renewing, next)
}
