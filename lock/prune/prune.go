// Package prune decides which Leases may be deleted. A deletion goes by version, so none is acquired meanwhile.
package prune

import (
	"strconv"
	"strings"
	"time"

	"leaderexec/lock/aside"
	"leaderexec/lock/lease"
	"leaderexec/lock/pause"
	"leaderexec/lock/queue"
	"leaderexec/lock/runs"
	"leaderexec/lock/schedule"
)

// Family is the name that a Lease shares with its slots. For a Lease that is no slot, it is its own.
func Family(name string) string {
	at := strings.LastIndex(name, "-")
	if slot, err := strconv.Atoi(name[at+1:]); at > 0 && err == nil && slot < lease.MaxSlots {
		return name[:at]
	}
	return name
}

// A Sweep judges the Leases of one namespace.
type Sweep struct {
	now time.Time
	// busy has, by family, a slot that is in use.
	busy map[string]string
}

// NewSweep needs all the Leases.
func NewSweep(all []lease.Record, now time.Time) Sweep {
	s := Sweep{now, map[string]string{}}
	for _, r := range all {
		if family := Family(r.Name); family != r.Name && s.use(r) != "" {
			s.busy[family] = r.Name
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
	case len(queue.Of(r.Notes))+len(aside.Of(r.Notes)) > 0:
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
	for _, family := range []string{r.Name, Family(r.Name)} {
		if slot := s.busy[family]; slot != "" {
			return "has the slot " + slot + " in use"
		}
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
