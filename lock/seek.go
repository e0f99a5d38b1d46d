package lock

import (
	"fmt"
	"strconv"
	"time"
)

// A prospect is a seat that is not held, and what the policies make of it.
type prospect struct {
	*seat
	verdict Verdict
	// open is set if nothing stands in the way of acquiring it now.
	open bool
}

// seek is the Waiting phase.
func (e *Election) seek() {
	var held []*seat
	var prospects []prospect
	for _, s := range e.seats {
		if s.grip != nil && s.grip.state != claiming && !e.promising(s) {
			e.drop(s, Outcome{Result: NotRun})
		}
		switch {
		case s.grip == nil || s.grip.state == claiming && s.grip.giveUpAt == 0:
			prospects = append(prospects, e.weigh(s))
		case e.promising(s):
			held = append(held, s)
		default:
			e.drop(s, Outcome{Result: NotRun})
			prospects = append(prospects, prospect{seat: s})
		}
	}
	choice := e.config.Elector.choose(held, prospects)
	switch {
	case choice.complete && e.fresh(choice.keep):
		e.begin(choice.keep)
		return
	case choice.giveUp != nil:
		e.giveUp(e.now, choice.giveUp)
		return
	}
	for _, s := range choice.keep {
		if choice.complete {
			e.renewAt(s, s.grip.confirmed.Add(s.timing.Retry))
		} else {
			e.renew(s)
		}
	}
	for _, s := range choice.drop {
		e.drop(s, Outcome{Result: NotRun})
		if s.grip == nil {
			e.wakeAt = e.now.Mono
		}
	}
	for _, p := range prospects {
		switch {
		case p.grip != nil && p.grip.giveUpAt != 0:
		case p.seat == choice.take:
			e.acquire(p.seat)
		case p.index == 0 || e.seats[0].sight.Known: // One connection first, for all to share.
			e.await(p)
		}
	}
}

// promising reports whether a grip could still become a term.
func (e *Election) promising(s *seat) bool {
	g := s.grip
	return g.state == holding && g.giveUpAt == 0 && !e.due(g.confirmed.Add(s.timing.Renew))
}

// fresh reports whether a term on these seats would have time for its first
// renewal. An acquisition acknowledged later than that, or without its note, is renewed first.
func (e *Election) fresh(seats []*seat) bool {
	for _, s := range seats {
		if e.now.Mono > s.grip.confirmed.Add(s.timing.Retry+s.timing.holderTimeout()/2) || !s.sight.Current {
			return false
		}
	}
	return true
}

func (e *Election) weigh(s *seat) prospect {
	p := prospect{seat: s, verdict: consult(e.config.Policies, e.view(s))}
	if strategy := s.sight.Record.Strategy; strategy != "" {
		p.verdict.GiveUp = fmt.Errorf("the API server assigns Lease %q itself (spec.strategy is %q); choose another name with --lease", s.name, strategy)
	}
	if p.verdict.GiveUp != nil {
		return p
	}
	e.due(p.verdict.AskAgain)
	p.open = s.sight.Known && e.due(s.sight.FreeAt()) && s.readAt == 0 && s.readErr == nil &&
		p.verdict.NotBefore <= e.now.Mono && p.verdict.Amend == nil && !p.verdict.Refresh
	return p
}

// await keeps the sight of a Lease current, and writes what the policies ask for.
func (e *Election) await(p prospect) {
	s := p.seat
	// A first read or write may settle everything, and then a watch would be wasted.
	if s.sight.Known && (s.sight.Waited || p.verdict.Amend == nil) {
		e.watch(s)
	}
	if !e.mayWrite(s) {
		return
	}
	switch {
	case p.verdict.Amend != nil && s.sight.Record.Exists():
		next := s.sight.Record.edit()
		p.verdict.Amend(&next)
		s.hasBid = s.hasBid || readNote[bid](next.Notes, bidNote).Candidate == e.config.ID
		e.request(s, Write, amending, next)
	case p.verdict.Refresh || e.due(s.checkAt()):
		e.request(s, Read, looking, Record{})
	}
}

// acquire sends the acquiring write, or sends it again with a new time.
func (e *Election) acquire(s *seat) {
	if !e.mayWrite(s) {
		return
	}
	if s.grip == nil {
		s.grip = e.newGrip(s)
	}
	next := s.grip.base(&s.sight)
	next.Spec.Renewed = s.grip.stamp(e.now.Wall)
	s.grip.claim.Version = next.Version
	s.grip.send(e.now.Mono, next.Spec, s.timing.Lease)
	e.request(s, Write, acquiring, next)
}

func (e *Election) newGrip(s *seat) *grip {
	claim := s.sight.Record.edit()
	closeTerm(&claim, abandoned, e.now.Wall)

	transitions := int32(0)
	if claim.Spec != (Spec{}) {
		transitions = max(claim.Spec.Transitions+1, 0) // The server refuses a count that overflowed.
	}
	claim.Spec = Spec{
		Holder: e.config.Identity, Seconds: int32(s.timing.Lease / time.Second),
		Acquired: StampOf(e.now.Wall), Transitions: transitions,
	}
	e.lastID++
	term := Term{
		Format: noteFormat, Nonce: e.config.ID + "." + strconv.Itoa(e.lastID), About: e.config.About,
		Seconds: claim.Spec.Seconds, Transitions: transitions, Acquired: claim.Spec.Acquired, HolderSum: holderSum(claim.Spec.Holder),
	}
	for _, policy := range e.config.Policies {
		policy.Annotate(e.view(s), &term, claim.Notes)
	}
	// Requests to the last term end with it. Live bidders bid again.
	delete(claim.Notes, bidNote)
	delete(claim.Notes, yieldNote)
	writeNote(claim.Notes, termNote, term)
	return &grip{claim: claim, term: term}
}
