package queue

import (
	"maps"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A Set is the part in the queues of a candidate that needs several Leases.
//
// It usually comes last, since it may be unable to use its turn. But a stream of slots never leaves
// a Lease free, so on a Lease that has slots it takes a place, as a plain run does.
type Set struct {
	lock.Base
	options Options
	// queues has one for each Lease that has slots.
	queues map[string]*Queue
	// held says which Leases someone else holds, leaving their slots aside.
	held map[string]bool
	// acquired has the Queue of each Lease by the nonce of its acquisition.
	acquired map[string]*Queue
}

// NewSet returns the Set for one process.
func NewSet(options Options) *Set {
	return &Set{options: options, queues: map[string]*Queue{}, held: map[string]bool{}, acquired: map[string]*Queue{}}
}

// Waiting implements [election.Feature].
func (s *Set) Waiting(v election.View) election.Advice {
	s.held[v.Name] = v.Alone().Held()
	if v.Slots == 0 {
		return Last{}.Waiting(v)
	}
	if s.queues[v.Name] == nil {
		s.queues[v.Name] = New(s.options)
	}
	v.Home = true
	// While another of its Leases is held, a place would keep the slots idle for nothing.
	v.Abstains = v.Abstains || s.waitsForAnother(v.Name)
	return s.queues[v.Name].Waiting(v)
}

func (s *Set) waitsForAnother(name string) bool {
	for other, held := range s.held {
		if held && other != name {
			return true
		}
	}
	return false
}

// Acquiring implements [election.Feature].
func (s *Set) Acquiring(v election.View, term *lease.TermNote, notes lease.Notes) {
	s.held[v.Name] = false
	q := s.queues[v.Name]
	if q == nil || v.Slots == 0 {
		Last{}.Acquiring(v, term, notes)
		return
	}
	maps.DeleteFunc(s.acquired, func(_ string, earlier *Queue) bool { return earlier == q })
	s.acquired[term.Nonce] = q
	v.Home = true
	q.Acquiring(v, term, notes)
}

// Closing implements [election.Feature].
func (s *Set) Closing(c lease.Closing, notes lease.Notes) {
	if q := s.acquired[c.Term.Nonce]; q != nil {
		q.Closing(c, notes)
	}
}
