package lock

import (
	"fmt"
	"slices"
	"time"

	"leaderexec/internal/clock"
)

// watchAfter keeps a new holder's watch out of the way of the job's start. A
// watch begins with the current state, so nothing is missed.
const watchAfter = 25 * time.Millisecond

// begin starts the term on the given seats.
func (e *Election) begin(seats []*seat) {
	held := Holding{Slot: seats[0].index}
	for _, s := range seats {
		held.Leases = append(held.Leases, HeldLease{Name: s.name, UID: s.sight.Record.UID})
		held.Token = max(held.Token, s.grip.token)
		s.watchAt = max(s.watchAt, e.now.Mono.Add(watchAfter))
	}
	e.status.Phase, e.status.Held = Leading, held
}

func (e *Election) inTerm(s *seat) bool {
	return slices.ContainsFunc(e.status.Held.Leases, func(l HeldLease) bool { return l.Name == s.name })
}

// lead is the Leading and Lost phases.
func (e *Election) lead() {
	confirmed, recorded := clock.Never, true
	for _, s := range e.seats {
		if !e.inTerm(s) {
			e.unwatch(s)
			e.drop(s, Outcome{Result: NotRun})
			continue
		}
		if s.grip == nil || s.grip.state != holding {
			if s.grip != nil && s.grip.state == guarded {
				e.lose(ErrOverdue) // The guard has been stopping the job since its deadline.
				continue
			}
			// A rival may be starting this instant, so there is no time for grace.
			e.status.Phase, e.status.Err = Lost, fmt.Errorf("%w of Lease %q", ErrTaken, s.name)
			e.status.StopAt, e.status.KillAt = min(e.status.StopAt, e.now.Mono), min(e.status.KillAt, e.now.Mono)
			continue
		}
		confirmed = min(confirmed, s.grip.confirmed)
		recorded = recorded && s.sight.Term.Closed
		if yield, asked := yieldAsked(s.sight); asked && e.status.Yield.Reason != StepDown {
			e.status.Yield = yield
		}
	}
	if e.status.Phase == Leading {
		e.status.StopAt = confirmed.Add(e.config.Timing.Renew)
		e.status.KillAt = confirmed.Add(e.config.Timing.Kill())
		e.status.Recorded = recorded
		e.due(e.status.StopAt)
	}
	for _, s := range e.seats {
		if !e.inTerm(s) {
			continue
		}
		e.watch(s) // Even a lost term must notice a new holder, to cut the job's grace short.
		// A lost term renews too, since part of its job may be impossible to kill.
		if s.grip != nil && s.grip.state != taken {
			e.renew(s)
		}
	}
}

func (e *Election) renew(s *seat) {
	at := s.grip.confirmed.Add(s.timing.Retry)
	deleted := !s.sight.Record.Exists()
	if deleted || s.sight.Term.Nonce == "" || e.outcome != nil && !s.sight.Term.Closed {
		at = 0
	}
	e.renewAt(s, at)
}

func (e *Election) renewAt(s *seat, at clock.Instant) {
	if !e.mayWrite(s) || !e.due(at) {
		return
	}
	next := s.grip.base(&s.sight)
	next.Spec.Renewed = s.grip.stamp(e.now.Wall)
	if e.outcome != nil {
		closeTerm(&next, *e.outcome, e.now.Wall)
	}
	s.grip.send(e.now.Mono, next.Spec, s.timing.Lease)
	e.request(s, Write, renewing, next)
}
