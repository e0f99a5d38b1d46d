package election

import (
	"errors"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A Lease that has slots is their pool. A term on the pool (a plain run) and a term on any of its
// slots exclude each other. No store can write two Leases atomically, so each side first acquires
// its own Lease and then reads the other side's. Of two that overlap, the later one therefore sees
// the earlier one, and gives way.
//
// A plain run has to know which slots to read. So a slot's candidate declares the slots on the
// pool before it acquires one. Whoever acquires the pool after that sees the declaration, and
// whoever acquired it before is seen by the slot.

// An excluder is a Lease that must be free before the candidate's term can begin: the pool for a
// slot's candidate, or a slot for a plain run. The candidate never acquires it.
type excluder struct {
	*tracker
	// slotsToDeclare is the number of slots that a pool must declare. It is 0 for a slot.
	slotsToDeclare int
	// needs is set anew in every step.
	needs upkeep
	// cannotFree is set if the server refuses to let us free this Lease after it has expired.
	cannotFree bool
	// deniedSince is when reads began to be denied, if none has succeeded yet. Otherwise it is 0.
	deniedSince clock.Instant
}

func (e *Election) addExcluder(name string) *excluder {
	x := &excluder{tracker: e.track(name)}
	e.excluders = append(e.excluders, x)
	return x
}

// excluderFor returns nil if the Lease is not an excluder.
func (e *Election) excluderFor(t *tracker) *excluder {
	for _, x := range e.excluders {
		if x.tracker == t {
			return x
		}
	}
	return nil
}

func (x *excluder) lacksDeclaration() bool {
	return x.slotsToDeclare > 0 && (!x.seen.Record.Exists() || x.seen.Slots < x.slotsToDeclare)
}

func (x *excluder) needsFreeing(now clock.Instant) bool {
	return x.holderHasExpired(now) && !x.cannotFree
}

// confirmExcluders is the rule that safety needs. The decision stays complete only if every excluder
// was found free by a read that was sent after our acquisition, and any missing read is sent. A watch
// does not count, because its reports may be late. If an excluder is held, we release what we have.
func (e *Election) confirmExcluders(d decision) decision {
	for _, x := range e.excluders {
		if x.seen.Known && (e.viewWithPause(x.tracker).Unavailable() || x.lacksDeclaration()) {
			e.strategy.giveWay(d.keep[0])
			return d.droppingAll()
		}
		if x.seen.Known && x.seen.ConfirmedAt >= x.mustBeReadAfter(d.keep) {
			continue
		}
		d.complete = false
		e.catchUp(x.tracker)
		if x.readyToSend(e.now.Mono) {
			e.read(x.tracker)
		}
	}
	return d
}

// mustBeReadAfter returns the time of our last acquisition, or of the excluder's expiry if that is
// later. An earlier read could have missed a renewal.
func (x *excluder) mustBeReadAfter(acquired []*tracker) clock.Instant {
	after := x.seen.Erased.Until
	if x.seen.Tenure > 0 {
		after = x.seen.ExpiresAt()
	}
	for _, t := range acquired {
		after = max(after, t.claim.acquiredAt)
	}
	return after
}

// markLapsedClaims keeps a late renewal from turning an overdue acquisition into a term. The other
// side may have found the Lease expired meanwhile, and started after our last read of it.
func (e *Election) markLapsedClaims(now clock.Instant) {
	for _, t := range e.wanted {
		if t.claimIs(held) && now >= t.claim.confirmed.Add(t.timing.Renew) {
			t.claim.hasLapsed = true
		}
	}
}

// excludersLookFree avoids an acquisition that confirmExcluders would only undo.
func (e *Election) excludersLookFree() bool {
	for _, x := range e.excluders {
		isUpToDate := x.freshness == fresh && x.readErr == nil
		if !isUpToDate || x.lacksDeclaration() || x.needsFreeing(e.now.Mono) || e.viewWithPause(x.tracker).Unavailable() {
			return false
		}
	}
	return true
}

// redirectRead moves a feature's request for a read to the excluder that keeps the prospect from
// being available, if one does.
func (e *Election) redirectRead(p *prospect) {
	if p.needs.read != ReadNow {
		return
	}
	x := e.excluderFor(p.view.decidingView().source)
	if x != nil {
		x.needs.read = ReadNow
		p.needs.read = ReadAsUsual
	}
}

// followExcluder keeps up with an excluder, frees it if its holder has died, and declares the slots
// on a pool. A candidate that is about to acquire opens no watch, which would be wasted.
func (e *Election) followExcluder(x *excluder, aboutToAcquire bool) {
	if x.needsFreeing(e.now.Mono) {
		e.catchUp(x.tracker)
		if x.readyToSend(e.now.Mono) {
			e.freeExpired(x.tracker)
		}
	} else if x.seen.Known && x.lacksDeclaration() {
		e.declareSlots(x)
	}
	e.wakeBy(e.viewWithPause(x.tracker).FreeAt())
	if !aboutToAcquire {
		e.follow(x.tracker, x.needs)
		return
	}
	e.catchUp(x.tracker)
	if x.readyToSend(e.now.Mono) && x.readErr != nil {
		e.read(x.tracker)
	}
}

// declareSlots writes the number of slots on the pool, and creates the pool if it is missing.
func (e *Election) declareSlots(pool *excluder) {
	e.catchUp(pool.tracker)
	if !pool.readyToSend(e.now.Mono) {
		return
	}
	declaration := lease.DeclareSlots(pool.slotsToDeclare)
	e.wakeBy(pool.pace.RetryAt)
	if pool.seen.Record.Exists() {
		if pool.mayAmend(e.now) {
			e.amend(pool.tracker, declaration)
		}
		return
	}
	createAt := pool.pace.RetryAt
	if e.status.Phase == Waiting {
		// If the pool was deleted while held, its holder gets time to put it back.
		createAt = max(createAt, pool.seen.ExpiresAt())
	}
	if e.now.Mono < createAt {
		e.wakeBy(createAt)
		return
	}
	created := lease.Record{Annotations: lease.Annotations{}}
	declaration(created.Annotations)
	e.write(pool.tracker, toAmend, created)
}

// excluderErr returns why requests for an excluder are failing. That matters only to a waiter.
func (e *Election) excluderErr() error {
	if e.status.Phase != Waiting {
		return nil
	}
	for _, x := range e.excluders {
		if err := x.requestErr(); err != nil {
			return err
		}
	}
	return nil
}

// denialTimeout distinguishes a missing permission from one that is just being granted.
const denialTimeout = time.Second

// handleExcluderError deals with missing permissions on an excluder, which the candidate's RBAC
// rules may not cover. It leaves all other errors to the caller.
func (e *Election) handleExcluderError(now lease.Now, t *tracker, req Request, err error) (handled bool) {
	x := e.excluderFor(t)
	if x == nil || !lease.Incurable(err) {
		return false
	}
	if req.purpose == toFreeExpired {
		// Freeing it was only a courtesy to later candidates: a read also proves the expiry.
		x.cannotFree = true
		x.writeErr = nil
		return true
	}
	if req.Op != Read || x.seen.Known || !errors.Is(err, lease.ErrDenied) {
		return false
	}
	if x.deniedSince == 0 {
		x.deniedSince = now.Mono
	}
	isLasting := now.Mono.Sub(x.deniedSince) >= min(denialTimeout, x.timing.Retry)
	if isLasting && e.status.Phase == Waiting {
		e.strategy.excluderDenied(now, err)
	}
	return true
}
