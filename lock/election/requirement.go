package election

import (
	"slices"

	"leaderexec/lock/lease"
)

// A Requirement says which Leases make a term: all of a set, or any one slot of a pool.
type Requirement struct {
	names []string
	// pool is set if the names are its slots.
	pool string
}

// All returns a Requirement that needs every one of the named Leases. Usually there is just one.
func All(names ...string) Requirement {
	// Rivals acquire in the same order, so they meet at the first Lease that they share,
	// instead of each taking a part of the set.
	sorted := slices.Sorted(slices.Values(names))
	return Requirement{names: slices.Compact(sorted)}
}

// Slots returns a Requirement that needs any one of the Leases POOL-0 to POOL-(count-1).
func Slots(pool string, count int) Requirement {
	return Requirement{names: lease.SlotNames(pool, count), pool: pool}
}

// Names returns the Leases that the Requirement may acquire.
func (r Requirement) Names() []string { return r.names }

// Uses returns the Names, followed by their pool if they are slots.
func (r Requirement) Uses() []string {
	if r.pool == "" {
		return r.names
	}
	return append(slices.Clip(r.names), r.pool)
}

func (r Requirement) newStrategy(election *Election) strategy {
	if r.pool == "" {
		return &allStrategy{Election: election, slotsTracked: map[string]int{}}
	}
	return newSlotStrategy(election, r.pool)
}

// A Role says why an Election reads a Lease. Features see only Leases with the role Wanted.
type Role uint8

// The roles.
const (
	// Wanted is one of the Requirement's names.
	Wanted Role = iota
	// PoolOfWanted is the pool of a slot's candidate.
	PoolOfWanted
	// SlotOfWanted is a slot that a plain run must wait for.
	SlotOfWanted
)

// Role returns the role of the Lease with the given index.
func (e *Election) Role(index int) Role {
	switch {
	case index < len(e.wanted):
		return Wanted
	case e.config.Requirement.pool != "":
		return PoolOfWanted
	default:
		return SlotOfWanted
	}
}

// A strategy is the part of an Election that differs between the two kinds of [Requirement].
// Each step of the Waiting phase uses the first five methods, in this order.
type strategy interface {
	// prepare updates the excluders at the start of a step.
	prepare()
	// combinedView returns the View that the features get of one of the Requirement's Leases.
	combinedView(*tracker) View
	// keepPlaces asks the queue what to do on each Lease where this candidate queues.
	keepPlaces([]*prospect)
	// choose decides what to keep, release and acquire.
	choose(acquired []*tracker, prospects []*prospect) decision
	// acquireOrFollow acquires the Lease that the decision names, and follows the others and the excluders.
	acquireOrFollow(decision, []*prospect)

	// giveWay is called when an acquisition is released because an excluder is held.
	giveWay(acquired *tracker)
	// excluderDenied is called when the candidate has no permission to read an excluder.
	excluderDenied(lease.Now, error)
	// followDuringTerm is given each Lease outside the term, and reports whether it still needs
	// its watch.
	followDuringTerm(*tracker) (needsWatch bool)
	// queueLease returns the Lease on which the candidate queues.
	queueLease() *tracker
}
