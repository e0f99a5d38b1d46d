package postgres

import (
	"context"
	"sync"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A failover can lose the last writes, including an acquisition. The Lease then looks free while its
// job still runs. That job is dead one lease duration after the promotion, unless its holder has
// written to the new primary. So no term begins, on any Lease, until the server's epoch is known to
// be at least one lease duration old.
//
// A process measures that age on its own clock, from when it first saw the epoch. It also stores the
// age in the table, as a stamp, so that later processes can continue counting from there. The stamp
// holds an age rather than "the wait is over", because the Leases of a table differ in duration.

// An epoch identifies the time between two failovers. Its number is PostgreSQL's timeline. If the
// timeline cannot be read, it is the server's start time in microseconds, and every restart counts
// as a failover. A standby reports no epoch, so its time as a standby never counts towards the age.
type epoch int64

const (
	// noEpoch is what a standby reports, and what a process knows before its first read.
	noEpoch epoch = 0
	// firstTimeline is the epoch of a server that has never been promoted.
	firstTimeline epoch = 1
)

// A stamp records that an epoch has lasted at least a given time. It is stored in the row that has
// an empty name.
type stamp struct {
	epoch epoch
	age   time.Duration
}

// A history is what a process knows about failovers.
type history struct {
	// epoch is the server's epoch at the latest read.
	epoch epoch
	// beganBy is the earliest instant at which that epoch is known to have begun.
	beganBy clock.Instant
	// failedOver is set if the epoch may have begun with a failover.
	failedOver bool
	// stored is the stamp that the table is believed to hold.
	stored stamp
}

// observe records the epoch and the stamp from a read that has just returned.
func (h *history) observe(now clock.Instant, current epoch, stored stamp) {
	if current != h.epoch {
		sawAnotherEpoch := h.epoch != noEpoch
		h.failedOver = sawAnotherEpoch || current != firstTimeline
		h.epoch = current
		h.beganBy = now
	}
	h.stored = stored
	if stored.epoch == current {
		h.beganBy = min(h.beganBy, now.Add(-stored.age))
	}
}

// trustedFrom returns when a lost term of the given duration is sure to be over.
func (h history) trustedFrom(duration time.Duration) clock.Instant {
	if !h.failedOver {
		return 0
	}
	return h.beganBy.Add(duration)
}

// nextStamp returns the current stamp, and whether it is worth storing for a candidate with the
// given lease duration.
func (h history) nextStamp(now clock.Instant, duration time.Duration) (next stamp, due bool) {
	if !h.failedOver {
		// After an upgrade or a restore, timelines start again from 1. A stamp with a higher number
		// must be overwritten, or it would be believed when a failover reaches that number.
		return stamp{epoch: h.epoch}, h.stored.epoch > h.epoch
	}
	next = stamp{epoch: h.epoch, age: now.Sub(h.beganBy).Truncate(time.Second)}
	if h.stored.epoch != h.epoch {
		return next, true
	}
	hasDoubled := next.age > 2*h.stored.age
	endsTheWait := h.stored.age < duration && duration <= next.age
	return next, hasDoubled || endsTheWait
}

// A sharedHistory is the history of a session, for use by all its Stores.
type sharedHistory struct {
	mu      sync.Mutex
	history history
}

func (s *sharedHistory) observe(current epoch, stored stamp) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history.observe(clock.Now(), current, stored)
}

func (s *sharedHistory) snapshot() history {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.history
}

// takeDueStamp returns a stamp for the caller to write, if one is due, and assumes from then on
// that it is stored. If the write fails, the next read corrects that assumption.
func (s *sharedHistory) takeDueStamp(duration time.Duration) (next stamp, due bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next, due = s.history.nextStamp(clock.Now(), duration)
	if due {
		s.history.stored = next
	}
	return next, due
}

// TrustedFrom returns the instant from which a term may begin. It does not block.
func (s *Store) TrustedFrom() clock.Instant {
	return s.session.history.snapshot().trustedFrom(s.lostTermDuration())
}

func (s *Store) currentEpoch() epoch { return s.session.history.snapshot().epoch }

// stampIfDue stores the epoch's age. It does not wait for the reply, since a stamp only shortens
// the wait of later processes.
func (s *Store) stampIfDue() {
	next, due := s.session.history.takeDueStamp(s.lostTermDuration())
	if !due {
		return
	}
	s.session.submit(context.Background(), request{
		operation: stamping,
		change:    change{Epoch: next.epoch, Seconds: int32(next.age / time.Second)},
	})
}

// lostTermDuration estimates the duration of a term that a failover has lost. It is an estimate
// because the write that stated the duration is lost too. It covers a Lease's slots, since a
// candidate reads every Lease whose term would exclude its own.
func (s *Store) lostTermDuration() time.Duration {
	return time.Duration(s.longestDuration.Load())
}

// observeDuration raises the Store's longest known duration to the one that r states.
func (s *Store) observeDuration(r lease.Record) {
	stated := int64(statedDuration(r))
	for {
		longest := s.longestDuration.Load()
		if stated <= longest {
			return
		}
		if s.longestDuration.CompareAndSwap(longest, stated) {
			return
		}
	}
}

// statedDuration returns the longest duration stated by a Lease's holder or by its last term,
// or that a growing term may have reached.
func statedDuration(r lease.Record) time.Duration {
	term, _ := r.Term()
	stated := max(lease.Tenure(r, term, 0), r.Longest())
	if term.Hold { // A hold has no job, so its duration does not count.
		return stated
	}
	return max(stated, time.Duration(term.Seconds)*time.Second)
}

// original identifies the term that a Record had when it was read.
type original struct {
	acquired lease.Stamp
	nonce    string
}

// StoredForm implements [lease.Original].
func (original) StoredForm() {}

func originalOf(r lease.Record) original {
	term, _ := r.Term()
	return original{acquired: r.Spec.Acquired, nonce: term.Nonce}
}

// beginsTerm reports whether writing next would begin a new term. It is false for a change of
// annotations, a renewal, a release, and a holder that recreates its own Lease.
func beginsTerm(next lease.Record) bool {
	read, _ := next.Original.(original)
	term, isCurrent := next.Term()
	return isCurrent && term.Nonce != read.nonce && next.Spec.Acquired != read.acquired
}
