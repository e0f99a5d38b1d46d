// Package prune decides which Leases "leaderexec prune" may delete. The caller deletes a Lease only
// at the version that was checked, so nobody can have acquired it in between.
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

// A Sweep checks the Leases of one namespace at one time.
type Sweep struct {
	now time.Time
	// busyPoolOf maps a slot to its pool, if the pool or any of its slots is in use.
	busyPoolOf map[string]string
}

// NewSweep needs all the Leases of the namespace, because a slot depends on its pool and on the
// pool's other slots.
func NewSweep(all []lease.Record, now time.Time) Sweep {
	inUse := map[string]bool{}
	for _, r := range all {
		inUse[r.Name] = describeUse(r, now) != ""
	}
	busyPoolOf := map[string]string{}
	for _, pool := range all {
		slots := lease.SlotNames(pool.Name, pool.SlotCount())
		anySlotInUse := slices.ContainsFunc(slots, func(slot string) bool { return inUse[slot] })
		if !inUse[pool.Name] && !anySlotInUse {
			continue
		}
		for _, slot := range slots {
			busyPoolOf[slot] = pool.Name
		}
	}
	return Sweep{now: now, busyPoolOf: busyPoolOf}
}

// Obstacle says why a Lease must not be deleted, even if the user names it. The text follows the
// words "the Lease". It is empty if the Lease may be deleted.
func (s Sweep) Obstacle(r lease.Record) string {
	if belongsToAnotherElector(r) {
		return "is another elector's"
	}
	if use := describeUse(r, s.now); use != "" {
		return use
	}
	if r.SlotCount() > 0 {
		// A slot's job starts without a write to the pool, so the version check would not notice it.
		return "has had slots, and without it a plain run could start while one of them is held"
	}
	if pool := s.busyPoolOf[r.Name]; pool != "" {
		// The pool's waiters would see the deletion, and wait for a term that it might have erased.
		return "is a slot of " + pool + ", which is in use"
	}
	return ""
}

// belongsToAnotherElector reports whether leaderexec has never used the Lease, or was not the last
// to acquire it.
func belongsToAnotherElector(r lease.Record) bool {
	if len(r.Annotations) == 0 {
		return true
	}
	term, _ := r.Term()
	wasAcquired := r.Spec != lease.Spec{}
	return wasAcquired && term.Transitions != r.Spec.Transitions
}

// describeUse returns text that follows the words "the Lease", or "" if the Lease is idle.
func describeUse(r lease.Record, now time.Time) string {
	tenure := r.Tenure(lease.DefaultDuration)
	holdEnd, isHold := r.HoldEnds()
	holdInForce := isHold && now.Before(holdEnd)
	lastPause := pause.Of(r)
	switch {
	case tenure > 0 && !r.LooksLive(tenure, now):
		return "was not released, so its job may still run; any run on it waits for it to expire, and then frees it"
	case tenure > 0 || holdInForce:
		return "is " + r.Describe()
	case lastPause.InForce(now):
		return "is " + lastPause.String()
	case hasWaiters(r):
		return "has waiters"
	default:
		return ""
	}
}

func hasWaiters(r lease.Record) bool {
	return len(queue.Of(r.Annotations)) > 0 || len(queue.UnqueuedOf(r.Annotations)) > 0
}

// PreventsReruns reports whether deleting a Lease would let something run again: a key, a period, or a
// deploy that has been superseded.
func PreventsReruns(r lease.Record) bool {
	isPeriodic := len(runs.Periods(r)) > 0 || schedule.Of(r) != ""
	hasSequence := queue.HighestOf(r.Annotations) != queue.HighestSequence{}
	return runs.HasKeys(r) || isPeriodic || hasSequence
}

// LastUsed returns when a Lease's last term, hold or pause ended.
func LastUsed(r lease.Record) time.Time {
	holdEnd, _ := r.HoldEnds()
	ends := []time.Time{r.Spec.Renewed.Time(), holdEnd, pause.Of(r).End()}
	return slices.MaxFunc(ends, time.Time.Compare)
}
