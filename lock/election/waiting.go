package election

import (
	"fmt"
	"slices"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A prospect is a Lease that the candidate wants and does not hold, with the advice about it.
// Prospects are made anew in every step.
type prospect struct {
	*tracker
	view View

	giveUp      error
	eligibility Eligibility
	// notBefore is the latest of the features' delays and the candidate's turn in the queue.
	notBefore clock.Instant
	needs     upkeep
	// acquirable is set if nothing prevents acquiring the Lease now.
	acquirable bool
}

// A decision is what the strategy wants done in one step.
type decision struct {
	// keep has the acquired Leases that are still wanted, and drop has the rest.
	keep []*tracker
	drop []*tracker
	// complete is set if keep is enough for a term.
	complete bool
	// acquire is the Lease to acquire next, if any.
	acquire *tracker
	giveUp  error
}

// droppingAll returns the decision to release every Lease instead, and acquire none.
func (d decision) droppingAll() decision { return decision{drop: slices.Concat(d.keep, d.drop)} }

// wait is one step of the Waiting phase. It runs after every reply, report and timer, and decides
// everything again from the current state. There is no job yet, so a Lease that has been acquired
// may be released at any time.
//
// A typical candidate passes through here several times: it reads the Lease, takes a place in the
// queue, sees the release, acquires, and begins its term when the acquisition is confirmed.
func (e *Election) wait() {
	e.endStallIfOver()
	e.strategy.prepare()
	acquired, prospects := e.reviewLeases()
	e.gatherAdvice(prospects)

	d := e.strategy.choose(acquired, prospects)
	if d.giveUp != nil {
		e.giveUp(e.now, d.giveUp)
		return
	}
	if d.complete {
		d = e.confirmExcluders(d)
	}
	if d.complete && e.canRenewInTime(d.keep) {
		e.beginTerm(d.keep)
		return
	}
	d = e.dropIfStalled(d)
	e.carryOut(d, prospects)
}

// reviewLeases separates the Leases that have been acquired from those that are still wanted.
// It releases any acquisition that can no longer become a term.
func (e *Election) reviewLeases() (acquired []*tracker, prospects []*prospect) {
	for _, t := range e.wanted {
		e.releaseIfUnusable(t)
		if t.wasAcquired() && !t.isReleasing() {
			acquired = append(acquired, t)
		} else {
			prospects = append(prospects, &prospect{tracker: t})
		}
	}
	return acquired, prospects
}

// gatherAdvice has two phases. First each feature says whether and when this candidate may start,
// without seeing the others. Then the queue gives it a place and a turn among the other waiters.
func (e *Election) gatherAdvice(prospects []*prospect) {
	var advised []*prospect
	for _, p := range prospects {
		if p.isReleasing() {
			continue
		}
		e.askFeatures(p)
		if p.giveUp == nil {
			advised = append(advised, p)
		}
	}

	e.strategy.keepPlaces(advised)
	for _, p := range advised {
		e.askTurn(p)
		e.decideIfAcquirable(p)
	}
}

func (e *Election) askFeatures(p *prospect) {
	e.updatePause(p.tracker)
	p.view = e.strategy.combinedView(p.tracker)
	advice := e.features.Waiting(p.view)
	if assigner := p.seen.Record.Strategy; assigner != "" {
		advice.GiveUp = fmt.Errorf("the API server assigns Lease %q itself (spec.strategy is %q); "+
			"choose another name with --lease", p.name, assigner)
	}
	if advice.GiveUp != nil {
		p.giveUp = advice.GiveUp
		p.hasAmendment = false
		return
	}
	p.eligibility = advice.Eligibility
	p.notBefore = advice.NotBefore
	p.needs = upkeep{amend: advice.Amend, read: advice.Read, freeIfExpired: advice.FreeIfExpired}
	if advice.Eligibility.Level == Eligible {
		p.needs.amend = p.needs.amend.And(advice.Preempt)
	}
	e.wakeBy(advice.AskAgain)
}

// askForPlace asks the queue about a Lease on which waiters queue, and adds its needs.
func (e *Election) askForPlace(v View, eligibility Eligibility, needs *upkeep) {
	place := e.config.Queue.KeepPlace(v, eligibility)
	needs.amend = place.Amend.And(needs.amend)
	needs.read = max(needs.read, place.Read)
	needs.pollEvery = place.PollEvery
	e.wakeBy(place.AskAgain)
}

func (e *Election) askTurn(p *prospect) {
	turn := e.config.Queue.Turn(p.view, p.eligibility)
	if turn.GiveUp != nil {
		p.giveUp = turn.GiveUp
		p.needs = upkeep{}
		return
	}
	p.notBefore = max(p.notBefore, turn.At)
	e.wakeBy(turn.At)
	e.wakeBy(turn.AskAgain)
}

func (e *Election) decideIfAcquirable(p *prospect) {
	p.hasAmendment = p.needs.amend != nil
	if !p.seen.Known || p.giveUp != nil {
		return
	}
	e.wakeBy(p.seen.ExpiresAt())
	e.wakeBy(p.view.Pause.Until)
	e.wakeBy(p.view.FreeAt())
	if e.stall.err != nil {
		p.needs.amend = nil // A stalled candidate leaves the Lease entirely to others.
		return
	}
	// Of these conditions, only the first is for safety. The others respect holds, pauses and the
	// queue, and avoid writes that would fail.
	isReleasedOrExpired := e.now.Mono >= p.seen.ExpiresAt()
	isAvailable := !p.view.Unavailable() && e.excludersLookFree()
	isUpToDate := p.freshness == fresh && p.readErr == nil
	isAllowed := p.eligibility.Level != Ineligible && e.now.Mono >= p.notBefore
	mustAmendOrReadFirst := p.needs.amend != nil || p.needs.read == ReadNow
	p.acquirable = isReleasedOrExpired && isAvailable && isUpToDate && isAllowed && !mustAmendOrReadFirst
}

// carryOut sends the requests for a step that does not begin a term.
func (e *Election) carryOut(d decision, prospects []*prospect) {
	for _, t := range d.keep {
		e.renewIfDue(t, nil)
	}
	for _, t := range d.drop {
		e.release(t, lease.Outcome{})
		if t.claim == nil {
			e.advanceAgain() // There was nothing to release, so the Lease is a prospect again.
		}
	}
	hasEveryLease := len(d.keep) > 0 && len(prospects) == 0
	if hasEveryLease {
		return // The term waits only for a renewal or an excluder's read, which has been sent.
	}
	for _, p := range prospects {
		e.redirectRead(p)
	}
	e.strategy.acquireOrFollow(d, prospects)
}
