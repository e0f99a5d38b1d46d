package election

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

// A prospect is a Lease that this candidate does not hold, with the hooks' advice about it.
type prospect struct {
	*tracker
	advice Advice
	// open is set if nothing stands in the way of acquiring it now.
	open bool
}

// wait is the Waiting phase. There is no job, so whatever is held may be released at any time.
func (e *Election) wait() {
	if e.due(e.stall.until) {
		e.stall.why = nil
	}
	e.meetSlots()
	var inQueue Advice
	if t := e.wholeLease(); t != nil { // First, since the advice about each slot depends on it.
		t.closure = Closure{}
		inQueue = e.config.Features.Waiting(e.View(t.index))
		t.closure = inQueue.Closure
		e.due(inQueue.AskAgain)
	}
	have, prospects := e.sort()
	choice := e.config.Elector.choose(have, prospects)
	if choice.complete {
		switch e.judgeNeighbours(choice.keep) {
		case excluded:
			e.retreat(choice.keep[0])
			choice.complete, choice.keep, choice.drop = false, nil, have
		case undecided:
			choice.complete = false
		case unshared:
		}
	}
	switch {
	case choice.complete && !slices.ContainsFunc(choice.keep, e.lacksTime):
		e.begin(choice.keep)
		return
	case choice.giveUp != nil:
		e.giveUp(e.now, choice.giveUp)
		return
	case e.stalls(choice):
		choice.keep, choice.drop, choice.take = nil, have, nil
	}
	for _, t := range choice.keep {
		e.renew(t, nil)
	}
	for _, t := range choice.drop {
		e.release(t, lease.Outcome{})
		if t.claim == nil {
			e.wakeAt = e.now.Mono
		}
	}
	if len(choice.keep) == 0 || len(prospects) > 0 {
		e.follow(choice, prospects, inQueue)
	}
}

// sort tells the Leases that are held from the rest, and gives up those that can no longer become a term.
func (e *Election) sort() (have []*tracker, prospects []prospect) {
	mayAcquire := e.neighboursLookFree() && e.due(e.retreatEnds)
	for _, t := range e.ownLeases() {
		if c := t.claim; c != nil && (c.release != nil || c.acknowledged() && !e.usable(t)) {
			e.release(t, lease.Outcome{})
		}
		switch c := t.claim; {
		case c != nil && c.release != nil:
			prospects = append(prospects, prospect{tracker: t})
		case c != nil && c.acknowledged():
			have = append(have, t)
		default:
			p := e.weigh(t)
			p.open = p.open && mayAcquire
			prospects = append(prospects, p)
		}
	}
	return have, prospects
}

// follow acquires what has been chosen, and keeps up with the rest.
func (e *Election) follow(choice choice, prospects []prospect, inQueue Advice) {
	name := e.wholeLease()
	// Wait for the first answer, so that the other requests can reuse its connection.
	slotsMatter := name == nil || name.readErr != nil || name.seen.Known && !e.viewAlone(name).Held()
	ownFree, pollEvery, refresh := true, time.Duration(0), -1
	for _, p := range prospects {
		ownFree = ownFree && p.seen.Known && !e.viewAlone(p.tracker).Held()
		if pollEvery = max(pollEvery, p.advice.PollEvery); p.advice.Refresh {
			if blocker := e.View(p.index).Blocker(); blocker.Neighbour {
				refresh, p.advice.Refresh = blocker.Index, false
			}
		}
		switch {
		case p.claim != nil && p.claim.release != nil:
		case p.tracker == choice.take:
			e.acquire(p.tracker)
		case len(choice.keep) > 0 && name != nil: // One slot is enough.
		case !slotsMatter && p.claim == nil:
			e.setAside(p.tracker)
		case choice.survey != nil:
			if slices.Contains(choice.survey, p.tracker) || p.knowledge == behind {
				e.mayWrite(p.tracker) // Called for its side effect: it reads a Lease that is unknown or out of date.
			}
		case p.index == 0 || e.leases[0].seen.Known:
			e.standBy(p)
		}
	}
	for _, t := range e.neighbours() {
		switch {
		case t == name:
			inQueue.Refresh = t.index == refresh
			e.attend(t, inQueue, slotsMatter && (choice.survey != nil || len(choice.keep) > 0))
		case ownFree:
			e.attend(t, Advice{Refresh: t.index == refresh, PollEvery: pollEvery}, !e.View(0).Held())
		default:
			e.setAside(t)
		}
	}
}

func (e *Election) weigh(t *tracker) prospect {
	p := prospect{tracker: t, advice: e.config.Features.Waiting(e.View(t.index))}
	if strategy := t.seen.Record.Strategy; strategy != "" {
		p.advice.GiveUp = fmt.Errorf("the API server assigns Lease %q itself (spec.strategy is %q); choose another name with --lease", t.name, strategy)
	}
	if t.withholds, t.amends = p.advice.Withhold, p.advice.Amend != nil; p.advice.GiveUp != nil {
		return p
	}
	e.due(p.advice.AskAgain)
	// The one condition that safety needs. All others only delay.
	free := t.seen.Known && e.due(t.seen.ExpiresAt())
	if e.stall.why != nil {
		p.advice.Amend, free = nil, false
	}
	p.open = free && t.knowledge == upToDate && t.readErr == nil && p.advice.NotBefore <= e.now.Mono && p.advice.Amend == nil && !p.advice.Refresh
	return p
}

// standBy keeps up with a Lease, and writes what the hooks ask for.
func (e *Election) standBy(p prospect) {
	t := p.tracker
	amends := p.advice.Amend != nil && e.mayAmend(t)
	if p.advice.PollEvery > 0 {
		e.stopWatching(t)
		t.pace.ReadAt = t.pace.RetryAt
	} else if t.seen.Known && !amends { // A first read or write may settle everything, and a watch would be wasted.
		e.keepWatching(t)
	}
	doubtsWatch := e.checkWatch(t)
	switch {
	case !e.mayWrite(t):
	case p.advice.FreeIfExpired && t.claim == nil && t.sweepable(e.now.Mono) && e.due(e.viewAlone(t).afterFirstWord()):
		e.sweep(t)
	case amends && t.readErr == nil:
		e.amend(t, p.advice.Amend)
	case p.advice.Refresh, doubtsWatch, t.readErr != nil: // A watch may be back before any read has worked.
		e.request(t, Read, looking, lease.Record{})
	default:
		e.readIfSilent(t, p.advice)
	}
}

// acquire sends the acquiring write, or sends it again with a new time. It is a
// compare-and-swap on the version that was seen free, so any renewal since defeats it.
func (e *Election) acquire(t *tracker) {
	if !e.mayWrite(t) {
		return
	}
	if t.claim == nil {
		t.claim = e.newClaim(t)
	}
	next := t.claim.next(&t.seen)
	t.claim.state, t.claim.first.Version, t.bidOn = offered, next.Version, next.Version
	t.claim.send(e.now, &next, t.timing)
	e.request(t, Write, acquiring, next)
}

func (e *Election) newClaim(t *tracker) *claim {
	first := lease.Editable(t.seen.Record)
	lease.Close(first, lease.Abandoned, e.now.Wall, e.config.Features.Closing)
	delete(first.Notes, lease.PeersNoteName)
	delete(first.Notes, pacing.WaitersNote)
	t.pace.MarkHolder(first)

	transitions := int32(0)
	if first.Spec != (lease.Spec{}) {
		transitions = max(first.Spec.Transitions+1, 0) // The server refuses a count that overflowed.
	}
	first.Spec = lease.Spec{
		Holder: e.config.Identity, Seconds: int32(t.timing.Stated().Lease / time.Second),
		Acquired: lease.StampOf(e.now.Wall), Transitions: transitions,
	}
	e.lastID++
	term := lease.NewTermNote(e.config.ID+"."+strconv.Itoa(e.lastID), first.Spec, e.config.About)
	if t.timing.RideOut > 0 {
		term.RideOut(t.timing.Lease)
	}
	e.config.Features.Acquiring(e.View(t.index), &term, first.Notes)
	lease.WriteNote(first.Notes, lease.TermNoteName, term)
	return &claim{first: first, term: term}
}
