package queue

import (
	"maps"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A Set is the [election.Queue] of a candidate that needs several Leases.
//
// It usually has no entry in the queue and goes last, because it could not use its turn on one
// Lease while another is held. So it starves while one of the queues never empties. Only on a Lease
// that has slots, which are rarely all free, does it take a place as a plain run does.
type Set struct {
	election.Base
	options Options
	// queues has a Queue for each Lease that has slots.
	queues map[string]*Queue
	// heldByRival says which Leases are held themselves, as opposed to through their slots.
	heldByRival map[string]bool
	// acquisitions has each Queue by the nonce of its Lease's last acquisition.
	acquisitions map[string]*Queue
}

// NewSet returns the Set for one process.
func NewSet(options Options) *Set {
	return &Set{
		options:      options,
		queues:       map[string]*Queue{},
		heldByRival:  map[string]bool{},
		acquisitions: map[string]*Queue{},
	}
}

// KeepPlace implements [election.Queue].
func (s *Set) KeepPlace(v election.View, eligibility election.Eligibility) election.Place {
	s.heldByRival[v.Name] = v.Unavailable() && !v.HeldOnlyBySlots()
	var place election.Place
	reason := eligibility.Reason
	if v.Slots > 0 {
		place = s.keepPlaceOnPool(v, eligibility)
	} else if reason == "" {
		reason = "it needs other Leases too"
	}
	return listIfUnqueued(place, v, reason)
}

func (s *Set) keepPlaceOnPool(v election.View, eligibility election.Eligibility) election.Place {
	if s.queues[v.Name] == nil {
		s.queues[v.Name] = New(s.options)
	}
	if s.waitsForOtherThan(v.Name) {
		eligibility.Level = election.Ineligible // A place would keep the slots idle for nothing.
	}
	return s.queues[v.Name].updatePlace(v, eligibility)
}

func (s *Set) waitsForOtherThan(name string) bool {
	for other, heldByRival := range s.heldByRival {
		if heldByRival && other != name {
			return true
		}
	}
	return false
}

// Turn implements [election.Queue].
func (s *Set) Turn(v election.View, eligibility election.Eligibility) election.Turn {
	switch {
	case v.Slots > 0:
		return s.queues[v.Name].Turn(v, eligibility)
	case eligibility.Level == election.LastResort:
		return election.Turn{At: lastResortTurn(v)}
	default:
		return election.Turn{At: turnAfterQueue(v)}
	}
}

// Acquiring implements [election.Feature].
func (s *Set) Acquiring(v election.View, term *lease.TermInfo, annotations lease.Annotations) {
	s.heldByRival[v.Name] = false
	q := s.queues[v.Name]
	if q == nil || v.Slots == 0 {
		// This candidate went last, so every waiter has missed its turn.
		Remove(annotations, func(Waiter) bool { return true }).Apply(annotations)
		return
	}
	maps.DeleteFunc(s.acquisitions, func(_ string, earlier *Queue) bool { return earlier == q })
	s.acquisitions[term.Nonce] = q
	q.Acquiring(v, term, annotations)
}

// Closing implements [election.Feature].
func (s *Set) Closing(c lease.Closing, annotations lease.Annotations) {
	if q := s.acquisitions[c.Term.Nonce]; q != nil {
		q.Closing(c, annotations)
	}
}
