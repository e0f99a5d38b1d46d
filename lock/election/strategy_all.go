package election

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"leaderexec/lock/lease"
)

// allStrategy acquires one Lease, or a set of them in order. It never waits while holding part of
// a set, so two sets cannot deadlock. If a Lease has slots, they are its excluders.
type allStrategy struct {
	*Election
	// slotsTracked has, by Lease, how many of its slots are tracked as excluders.
	slotsTracked map[string]int
}

// prepare tracks newly declared slots. Safety needs it to run between an acquisition and its term.
func (s *allStrategy) prepare() {
	for _, t := range s.wanted {
		if t.seen.Slots > s.slotsTracked[t.name] {
			s.trackSlots(t)
		}
	}
	for _, slot := range s.excluders {
		slot.needs = upkeep{}
	}
}

func (s *allStrategy) trackSlots(pool *tracker) {
	s.slotsTracked[pool.name] = pool.seen.Slots
	for _, name := range lease.SlotNames(pool.name, pool.seen.Slots) {
		isTracked := slices.ContainsFunc(s.leases, func(t *tracker) bool { return t.name == name })
		if !isTracked {
			s.addExcluder(name)
		}
	}
}

func (s *allStrategy) combinedView(t *tracker) View {
	v := s.viewWithPause(t)
	v.excluder = s.lastSlotToBeFree()
	v.RequestErr = cmp.Or(v.RequestErr, s.excluderErr())
	return v
}

// lastSlotToBeFree returns nil if there are no slots. A plain run needs every slot to be free.
func (s *allStrategy) lastSlotToBeFree() (last *View) {
	for _, slot := range s.excluders {
		v := s.viewOf(slot.tracker)
		if last == nil || v.FreeAt() > last.FreeAt() {
			last = new(v)
		}
	}
	return last
}

func (s *allStrategy) keepPlaces(prospects []*prospect) {
	for _, p := range prospects {
		s.askForPlace(p.view, p.eligibility, &p.needs)
	}
}

func (*allStrategy) choose(acquired []*tracker, prospects []*prospect) decision {
	if len(prospects) == 0 {
		return decision{keep: acquired, complete: true}
	}
	for _, p := range prospects {
		if p.giveUp != nil {
			return decision{giveUp: p.giveUp}
		}
	}
	for _, p := range prospects {
		if !p.acquirable {
			return decision{drop: acquired}
		}
	}
	return decision{keep: acquired, acquire: prospects[0].tracker}
}

func (s *allStrategy) acquireOrFollow(d decision, prospects []*prospect) {
	for _, p := range prospects {
		if p.tracker == d.acquire {
			s.acquire(p.tracker)
		} else if !p.isReleasing() && s.mayRequestYet(p.tracker) {
			s.follow(p.tracker, p.needs)
		}
	}
	s.followSlots(prospects)
}

// mayRequestYet delays requests for the other Leases until the first has been read, so that they
// can reuse its connection.
func (e *Election) mayRequestYet(t *tracker) bool {
	first := e.wanted[0]
	return t == first || first.seen.Known
}

// followSlots follows the slots only while they are all that the candidate waits for.
func (s *allStrategy) followSlots(prospects []*prospect) {
	if len(s.excluders) == 0 {
		return
	}
	wantedAreFree := true
	var pollEvery time.Duration
	for _, p := range prospects {
		wantedAreFree = wantedAreFree && p.seen.Known && !s.viewOf(p.tracker).Unavailable()
		pollEvery = max(pollEvery, p.needs.pollEvery)
	}
	aboutToAcquire := !s.viewOf(s.wanted[0]).Unavailable() && !s.lastSlotToBeFree().Unavailable()
	for _, slot := range s.excluders {
		if wantedAreFree {
			slot.needs.pollEvery = pollEvery
			s.followExcluder(slot, aboutToAcquire)
		} else {
			s.stopFollowing(slot.tracker)
		}
	}
}

// giveWay adds no delay: if a plain run and a slot both give way, the plain run goes first.
func (*allStrategy) giveWay(*tracker) {}

func (s *allStrategy) excluderDenied(now lease.Now, err error) {
	s.giveUp(now, fmt.Errorf("the Lease has slots, which this run must exclude: %w", err))
}

func (*allStrategy) followDuringTerm(*tracker) (needsWatch bool) { return false }

func (s *allStrategy) queueLease() *tracker { return s.wanted[0] }
