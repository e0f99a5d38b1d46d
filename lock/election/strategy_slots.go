package election

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// After giving way to a plain run, a slot's candidate waits for giveWayDelay or for giveWayTrips round
// trips, whichever is longer. Jitter adds up to as much again.
const (
	giveWayDelay = 100 * time.Millisecond
	giveWayTrips = 8
)

// slotStrategy acquires any one slot of a pool. The pool is its only excluder, and has the queue.
type slotStrategy struct {
	*Election
	// pool is nil if the candidate may not read it. The slots then work on their own.
	pool *excluder
	// eligibility is the features' latest answer about the slots. It is used for the place on the pool.
	eligibility Eligibility
	// givingWayUntil is when the candidate may acquire again after giving way.
	givingWayUntil clock.Instant
	// searching is set while the candidate reads slots to find a free one, or is acquiring one.
	// It opens no watches until the search has failed. toRead has the slots to read in this step.
	searching bool
	toRead    []*tracker
}

func newSlotStrategy(e *Election, poolName string) *slotStrategy {
	pool := e.addExcluder(poolName)
	pool.slotsToDeclare = len(e.wanted)
	return &slotStrategy{Election: e, pool: pool}
}

func (s *slotStrategy) prepare() {
	if s.pool != nil {
		s.pool.needs = upkeep{}
		s.updatePause(s.pool.tracker)
	}
}

func (s *slotStrategy) combinedView(slot *tracker) View {
	v := s.viewWithPause(slot)
	if s.pool == nil {
		return v
	}
	v.isSlot = true
	v.excluder = new(s.viewWithPause(s.pool.tracker))
	v.RequestErr = cmp.Or(v.RequestErr, s.excluderErr())
	if s.pool.pause.Until >= v.Pause.Until {
		v.Pause = s.pool.pause
	}
	return v
}

// keepPlaces queues on the pool. In the View that the queue gets, the pool is unavailable until
// any slot is free.
func (s *slotStrategy) keepPlaces(prospects []*prospect) {
	if len(prospects) > 0 {
		s.eligibility = prospects[0].eligibility
	}
	if s.pool != nil {
		v := s.viewWithPause(s.pool.tracker)
		v.excluder = s.firstSlotToBeFree()
		s.askForPlace(v, s.eligibility, &s.pool.needs)
		return
	}
	// Without the pool, the candidates queue on the first slot.
	if len(prospects) > 0 && prospects[0].tracker == s.wanted[0] {
		s.askForPlace(prospects[0].view, s.eligibility, &prospects[0].needs)
	}
}

func (s *slotStrategy) firstSlotToBeFree() *View {
	first := s.viewOf(s.wanted[0])
	for _, slot := range s.wanted[1:] {
		v := s.viewOf(slot)
		if v.FreeAt() < first.FreeAt() {
			first = v
		}
	}
	return &first
}

func (s *slotStrategy) choose(acquired []*tracker, prospects []*prospect) decision {
	s.searching = false
	s.toRead = nil
	if len(acquired) > 0 {
		return decision{keep: acquired[:1], drop: acquired[1:], complete: true}
	}
	for _, p := range prospects {
		if p.claim != nil && p.isPending(toAcquire) {
			s.searching = true
			return decision{} // A second acquisition could only be released again.
		}
	}
	s.wakeBy(s.givingWayUntil)
	for _, p := range prospects {
		if p.acquirable && s.now.Mono >= s.givingWayUntil {
			s.searching = true
			return decision{acquire: p.tracker}
		}
	}
	if err := giveUpOnSlots(prospects); err != nil {
		return decision{giveUp: err}
	}
	s.toRead, s.searching = nextSlotsToRead(prospects)
	return decision{}
}

// giveUpOnSlots returns an error if every slot is busy, or a feature gives up for another reason.
func giveUpOnSlots(prospects []*prospect) error {
	for _, p := range prospects {
		if p.giveUp == nil {
			return nil // This slot is still worth waiting for.
		}
		if !errors.Is(p.giveUp, ErrBusy) {
			return p.giveUp
		}
	}
	return prospects[0].giveUp
}

// nextSlotsToRead reads a few slots at a time, because many candidates that start together would
// otherwise overload the server. It goes in order until a race is lost, and then continues from a
// random slot.
func nextSlotsToRead(prospects []*prospect) (next []*tracker, anyUnread bool) {
	var unread []*tracker
	startFraction := 0.0
	for _, p := range prospects {
		if !p.seen.Known {
			unread = append(unread, p.tracker)
		} else if p.pace.Backoff > 0 {
			startFraction = p.pace.Jitter
		}
	}
	start := int(startFraction * float64(len(unread)))
	// One read at a time at first, and one more for every eight slots that have been read.
	allowedReads := 1 + (len(prospects)-len(unread))/8
	for _, t := range slices.Concat(unread[start:], unread[:start]) {
		if t.pending != nil {
			allowedReads--
		} else {
			next = append(next, t)
		}
	}
	return lease.First(next, max(allowedReads, 0)), len(unread) > 0
}

func (s *slotStrategy) acquireOrFollow(d decision, prospects []*prospect) {
	hasSlot := len(d.keep) > 0
	slotsMatter := s.slotsMatter()
	for _, slot := range prospects {
		if slot.tracker == d.acquire {
			s.acquire(slot.tracker)
		} else if !hasSlot && !slot.isReleasing() {
			s.followSlot(slot, slotsMatter)
		}
	}
	if s.pool != nil {
		aboutToAcquire := slotsMatter && (s.searching || hasSlot)
		s.followExcluder(s.pool, aboutToAcquire)
	}
}

// slotsMatter reports whether the state of the slots matters. It does not while the pool is held,
// or until the pool's first read has made a connection that the other requests can reuse.
func (s *slotStrategy) slotsMatter() bool {
	if s.pool == nil || s.pool.readErr != nil {
		return true
	}
	return s.pool.seen.Known && !s.viewWithPause(s.pool.tracker).Unavailable()
}

func (s *slotStrategy) followSlot(slot *prospect, slotsMatter bool) {
	switch {
	case !slotsMatter && slot.claim == nil:
		s.stopFollowing(slot.tracker)
	case s.searching:
		if slices.Contains(s.toRead, slot.tracker) || slot.freshness == stale {
			s.catchUp(slot.tracker)
		}
	case s.mayRequestYet(slot.tracker):
		s.follow(slot.tracker, slot.needs)
	}
}

// giveWay lets the plain run go first. Otherwise both could acquire and give way again and again.
func (s *slotStrategy) giveWay(acquired *tracker) {
	delay := acquired.pace.TimeFor(giveWayTrips, giveWayDelay)
	s.givingWayUntil = s.now.Mono.Add(delay + s.viewOf(acquired).Jittered(delay))
}

// excluderDenied continues without the pool, once a slot has shown that only the pool is denied.
func (s *slotStrategy) excluderDenied(_ lease.Now, err error) {
	first := s.wanted[0]
	if first.seen.Known && first.readErr == nil {
		s.pool = nil
		s.excluders = nil
		s.status.PoolDenied = err
	}
}

// followDuringTerm declares the slots again if the pool loses its declaration, so that a plain
// run that starts later still knows about this slot.
func (s *slotStrategy) followDuringTerm(t *tracker) (needsWatch bool) {
	if s.pool == nil || t != s.pool.tracker {
		return false
	}
	s.keepWatching(t)
	if s.pool.lacksDeclaration() {
		s.declareSlots(s.pool)
		return true
	}
	s.catchUp(t)
	if t.readyToSend(s.now.Mono) && t.pace.Polling {
		s.readAfterSilence(t, t.allowedSilence(s.now.Mono, upkeep{}))
	}
	return true
}

func (s *slotStrategy) queueLease() *tracker {
	if s.pool == nil {
		return s.wanted[0]
	}
	return s.pool.tracker
}
