// Package prune decides which Leases may be deleted. A deletion goes by version, so none is acquired meanwhile.
package prune

import (
	"slices"
	"time"

	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/lease"
)

// A Sweep judges the Leases of one namespace.
type Sweep struct {
	now time.Time
	// busyPools has, by slot, the Lease that declares it, if that or any of its slots is in use.
	busyPools map[string]string
}

// NewSweep needs all the Leases.
func NewSweep(all []lease.Record, now time.Time) Sweep {
	s := Sweep{now, map[string]string{}}
	inUse := map[string]bool{}
	for _, r := range all {
		inUse[r.Name] = s.use(r) != ""
	}
	for _, pool := range all {
		slots := lease.SlotNames(pool.Name, pool.SlotCount())
		if !inUse[pool.Name] && !slices.ContainsFunc(slots, func(slot string) bool { return inUse[slot] }) {
			continue
		}
		for _, slot := range slots {
			s.busyPools[slot] = pool.Name
		}
	}
	return s
}

// use completes "the Lease", or is empty for one that is free and has no waiters.
func (s Sweep) use(r lease.Record) string {
	until, isHold := r.HoldEnds()
	switch tenure := r.Tenure(lease.Usual); {
	case tenure > 0 && !r.LooksLive(tenure, s.now):
		return "was not released, so its job may still run; any run on it waits for it to expire, and then frees it"
	case tenure > 0, isHold && s.now.Before(until):
		return "is " + r.Describe()
	case pause.Of(r).InForce(s.now):
		return "is " + pause.Of(r).String()
	case len(queue.Of(r.Notes))+len(queue.IneligibleOf(r.Notes)) > 0:
		return "has waiters"
	}
	return ""
}

// Obstacle completes "the Lease" with why it must not be deleted, even by name. It is empty if it may be.
func (s Sweep) Obstacle(r lease.Record) string {
	if term, _ := r.Term(); len(r.Notes) == 0 || r.Spec != (lease.Spec{}) && term.Transitions != r.Spec.Transitions {
		return "is another elector's"
	} else if use := s.use(r); use != "" {
		return use
	}
	if r.SlotCount() > 0 {
		// A slot's job starts without a write to this Lease, so no deletion by version could exclude it.
		return "declares slots, and without that a plain run could start beside one of them"
	}
	if pool := s.busyPools[r.Name]; pool != "" {
		return "is a slot of " + pool + ", which is in use" // Its waiters would take a deletion for a lost term.
	}
	return ""
}

// Remembers reports whether deleting a Lease would let something run again.
func Remembers(r lease.Record) bool {
	return runs.HasKeys(r) || len(runs.Periods(r)) > 0 || schedule.Of(r) != "" || queue.HighestOf(r.Notes) != queue.Landed{}
}

// LastUsed is when its last term, hold or pause ended.
func LastUsed(r lease.Record) time.Time {
	last := r.Spec.Renewed.Time()
	holdEnd, _ := r.HoldEnds()
	for _, end := range []time.Time{holdEnd, pause.Of(r).End()} {
		if end.After(last) {
			last = end
		}
	}
	return last
}
