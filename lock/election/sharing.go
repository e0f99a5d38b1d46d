package election

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A term on NAME and a term on one of its slots exclude each other. To each, the Leases of the
// other kind are neighbours. Each first acquires its own Lease, and then reads its neighbours: so of
// two that overlap, at least one sees the other. A slot's candidate declares the slots on NAME before
// it acquires, so whoever acquires NAME later knows of them, and whoever did so earlier is seen.

// A role is what a Lease is to this candidate.
type role uint8

const (
	// own: it may be acquired.
	own role = iota
	// whole is NAME, for a slot's candidate. The queue is there.
	whole
	// part is a slot, for a candidate for NAME.
	part
	// forbidden is NAME, once it is plain that this candidate has no right to it. Its slots then stand alone.
	forbidden
)

// denialPatience tells a missing right from one that is just being granted.
const denialPatience = time.Second

func (e *Election) ownLeases() []*tracker { return e.leases[:len(e.config.Elector.names)] }

func (e *Election) neighbours() []*tracker {
	if all := e.leases[len(e.config.Elector.names):]; len(all) != 1 || all[0].role != forbidden {
		return all
	}
	return nil
}

// wholeLease returns nil unless this is a slot's candidate that has one.
func (e *Election) wholeLease() *tracker {
	if all := e.neighbours(); len(all) == 1 && all[0].role == whole {
		return all[0]
	}
	return nil
}

// home is the Lease that has this candidate's queue.
func (e *Election) home() *tracker { return cmp.Or(e.wholeLease(), e.leases[0]) }

// neighboursTrouble matters only to a waiter.
func (e *Election) neighboursTrouble() (trouble error) {
	for _, t := range e.neighbours() {
		if e.status.Phase == Waiting {
			trouble = cmp.Or(trouble, t.trouble())
		}
	}
	return trouble
}

// meetSlots tracks those that have been declared. It must run between an acquisition and its term.
func (e *Election) meetSlots() {
	for _, t := range e.ownLeases() {
		count := t.seen.Slots
		if count <= t.slotsMet || e.config.Elector.whole != "" {
			continue
		}
		t.slotsMet = count
		for _, name := range lease.SlotNames(t.name, count) {
			if !slices.ContainsFunc(e.leases, func(known *tracker) bool { return known.name == name }) {
				e.track(name, part)
			}
		}
	}
}

func (e *Election) declared(t *tracker) bool {
	return t.role != whole || t.seen.Record.Exists() && t.seen.Slots >= len(e.config.Elector.names)
}

// neighboursLookFree only delays: it keeps a candidate from acquiring in vain.
func (e *Election) neighboursLookFree() bool {
	return !slices.ContainsFunc(e.neighbours(), func(t *tracker) bool {
		return t.knowledge != upToDate || t.readErr != nil || !e.declared(t) || !e.due(e.viewAlone(t).FreeAt()) || t.sweepable(e.now.Mono)
	})
}

// A verdict is what the neighbours mean for Leases that have been acquired.
type verdict uint8

const (
	unshared verdict = iota
	undecided
	excluded
)

// judgeNeighbours is the rule that safety needs. A watch's word is not enough: it may be late.
func (e *Election) judgeNeighbours(held []*tracker) verdict {
	result := unshared
	for _, t := range e.neighbours() {
		since := t.seen.Erased.Until
		if t.seen.Tenure > 0 {
			since = t.seen.ExpiresAt()
		}
		for _, mine := range held {
			since = max(since, mine.claim.gainedAt)
		}
		switch {
		case t.seen.Known && (e.viewAlone(t).Held() || !e.declared(t)):
			return excluded
		case !t.seen.Known || t.seen.ConfirmedAt < since:
			if result = undecided; e.mayWrite(t) {
				e.request(t, Read, looking, lease.Record{})
			}
		}
	}
	return result
}

// retreat lets the candidate for NAME go first, or both would acquire again at once.
func (e *Election) retreat(from *tracker) {
	if e.wholeLease() != nil {
		pause := from.pace.Patience(100*time.Millisecond, 8)
		e.retreatEnds = e.now.Mono.Add(pause + time.Duration(float64(pause)*from.pace.Jitter))
	}
}

// sweepable reports whether a Lease's holder has died. Nobody else might free it, and then every newcomer would wait for it anew.
func (t *tracker) sweepable(now clock.Instant) bool {
	return t.seen.Record.Exists() && t.seen.Tenure > 0 && now >= t.seen.ExpiresAt() && t.sweepErr == nil
}

// sweep is a compare-and-swap on the version that was seen to expire, as an acquisition is.
func (e *Election) sweep(t *tracker) {
	if e.mayWrite(t) {
		next := lease.Editable(t.seen.Record)
		lease.CloseAndRelease(next, lease.Abandoned, e.now.Wall, e.config.Features.Closing)
		lease.Vacate(&next, e.now.Wall)
		t.bidOn = next.Version // As after an acquisition, a peer must promise nothing more to this holder.
		e.request(t, Write, sweeping, next)
	}
}

// declare makes NAME if it is missing. A waiter first leaves a deleted one to a holder that may put it back.
func (e *Election) declare(t *tracker) {
	declaration := lease.DeclareSlots(len(e.config.Elector.names))
	switch {
	case !e.mayWrite(t):
	case t.seen.Record.Exists():
		if e.mayAmend(t) {
			e.amend(t, declaration)
		}
	case e.due(t.pace.RetryAt) && (e.status.Phase != Waiting || e.due(t.seen.ExpiresAt())):
		next := lease.Record{Notes: lease.Notes{}}
		declaration(next.Notes)
		e.request(t, Write, amending, next)
	}
}

// attend keeps up with a neighbour. With hurry set a Lease is about to be acquired, and a watch would be wasted.
func (e *Election) attend(t *tracker, advice Advice, hurry bool) {
	switch {
	case t.seen.Known && t.sweepable(e.now.Mono):
		e.sweep(t)
	case t.seen.Known && !e.declared(t):
		e.declare(t)
	}
	if !hurry {
		e.due(e.viewAlone(t).FreeAt())
		e.standBy(prospect{tracker: t, advice: advice})
	} else if e.mayWrite(t) && t.readErr != nil {
		e.request(t, Read, looking, lease.Record{})
	}
}

// setAside stops following a Lease while NAME is held, since nothing on a slot matters then.
func (e *Election) setAside(t *tracker) {
	e.stopWatching(t)
	t.fallBehind(e.now.Mono)
	t.readErr, t.writeErr = nil, nil
}

// keepDeclared is for a slot's term. It puts the declaration back if that goes.
func (e *Election) keepDeclared(t *tracker) {
	if e.keepWatching(t); !e.declared(t) {
		e.declare(t)
	} else if e.mayWrite(t) && t.pace.Polling {
		e.readIfSilent(t, Advice{})
	}
}

// neighbourAnswered reports whether an error is this file's to deal with, so that nobody need hear of it yet.
func (e *Election) neighbourAnswered(now lease.Now, t *tracker, req Request, err error) (handled bool) {
	if req.purpose == sweeping && lease.Incurable(err) {
		t.sweepErr, t.writeErr = err, nil // A read shows the expiry as well.
		return true
	}
	if req.Op != Read || t.seen.Known || !lease.Incurable(err) || !errors.Is(err, lease.ErrDenied) {
		return false
	}
	t.deniedSince = cmp.Or(t.deniedSince, now.Mono)
	switch first := e.leases[0]; {
	case e.status.Phase != Waiting || now.Mono.Sub(t.deniedSince) < min(denialPatience, t.timing.Retry):
	case t.role == part:
		e.giveUp(now, fmt.Errorf("the Lease has slots, which this run must exclude: %w", err))
	case first.seen.Known && first.readErr == nil:
		t.role, e.status.Unshared = forbidden, err
	}
	return true
}
