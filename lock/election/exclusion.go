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
	c := &excluder{tracker: e.track(name)}
	e.excluders = append(e.excluders, c)
	return c
}

// excluderFor returns nil if the Lease is not an excluder.
func (e *Election) excluderFor(t *tracker) *excluder {
	for _, c := range e.excluders {
		if c.tracker == t {
			return c
		}
	}
	return nil
}

func (c *excluder) lacksDeclaration() bool {
	return c.slotsToDeclare > 0 && (!c.seen.Record.Exists() || c.seen.Slots < c.slotsToDeclare)
}

func (c *excluder) needsFreeing(now clock.Instant) bool {
	return c.holderHasExpired(now) && !c.cannotFree
}

// checkExcluders is the rule that safety needs. The decision stays complete only if every excluder was
// found free by a read that was sent after our acquisition. A watch does not count, because its
// reports may be late. If an excluder is held, the decision changes to release what we have acquired.
func (e *Election) checkExcluders(p *decision) {
	for _, c := range e.excluders {
		if c.seen.Known && (e.viewWithPause(c.tracker).Unavailable() || c.lacksDeclaration()) {
			e.strategy.giveWay(p.keep[0])
			p.dropAll()
			return
		}
		if c.seen.Known && c.seen.ConfirmedAt >= c.mustBeReadAfter(p.keep) {
			continue
		}
		p.complete = false
		e.catchUp(c.tracker)
		if c.readyToSend(e.now.Mono) {
			e.read(c.tracker)
		}
	}
}

// mustBeReadAfter returns the time of our last acquisition, or of the excluder's expiry if that is
// later. An earlier read could have missed a renewal.
func (c *excluder) mustBeReadAfter(acquired []*tracker) clock.Instant {
	after := c.seen.Erased.Until
	if c.seen.Tenure > 0 {
		after = c.seen.ExpiresAt()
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

// excludersLookFree avoids an acquisition that checkExcluders would only undo.
func (e *Election) excludersLookFree() bool {
	for _, c := range e.excluders {
		isUpToDate := c.freshness == fresh && c.readErr == nil
		if !isUpToDate || c.lacksDeclaration() || c.needsFreeing(e.now.Mono) || e.viewWithPause(c.tracker).Unavailable() {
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
	c := e.excluderFor(p.view.decidingView().source)
	if c != nil {
		c.needs.read = ReadNow
		p.needs.read = ReadAsUsual
	}
}

// followExcluder keeps up with an excluder, frees it if its holder has died, and declares the slots
// on a pool. A candidate that is about to acquire opens no watch, which would be wasted.
func (e *Election) followExcluder(c *excluder, aboutToAcquire bool) {
	if c.needsFreeing(e.now.Mono) {
		e.catchUp(c.tracker)
		if c.readyToSend(e.now.Mono) {
			e.freeExpired(c.tracker)
		}
	} else if c.seen.Known && c.lacksDeclaration() {
		e.declareSlots(c)
	}
	e.wakeBy(e.viewWithPause(c.tracker).FreeAt())
	if !aboutToAcquire {
		e.follow(c.tracker, c.needs)
		return
	}
	e.catchUp(c.tracker)
	if c.readyToSend(e.now.Mono) && c.readErr != nil {
		e.read(c.tracker)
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
	for _, c := range e.excluders {
		if err := c.requestErr(); err != nil {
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
	c := e.excluderFor(t)
	if c == nil || !lease.Incurable(err) {
		return false
	}
	if req.purpose == toFreeExpired {
		// Freeing it was only a courtesy to later candidates: a read also proves the expiry.
		c.cannotFree = true
		c.writeErr = nil
		return true
	}
	if req.Op != Read || c.seen.Known || !errors.Is(err, lease.ErrDenied) {
		return false
	}
	if c.deniedSince == 0 {
		c.deniedSince = now.Mono
	}
	isLasting := now.Mono.Sub(c.deniedSince) >= min(denialTimeout, c.timing.Retry)
	if isLasting && e.status.Phase == Waiting {
		e.strategy.excluderDenied(now, err)
	}
	return true
}
