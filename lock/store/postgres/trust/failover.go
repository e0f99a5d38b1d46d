package trust

import (
	"math"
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

// An Epoch identifies the time between two failovers. Its number is PostgreSQL's timeline. If the
// timeline cannot be read, it is the server's start time in microseconds, and every restart counts
// as a failover. A standby reports no epoch, so its time as a standby never counts towards the age.
type Epoch int64

const (
	// NoEpoch is what a standby reports, and what a process knows before its first read.
	NoEpoch Epoch = 0
	// firstTimeline is the epoch of a server that has never been promoted.
	firstTimeline Epoch = 1
)

// IsStartTime reports whether the Epoch is a start time. A timeline has only 32 bits.
func (e Epoch) IsStartTime() bool { return e > math.MaxUint32 }

// A Stamp records that an epoch has lasted at least a given time. It is stored in the row that has
// an empty name.
type Stamp struct {
	Epoch Epoch
	Age   time.Duration
}

// A history is what a process knows about failovers.
type history struct {
	// epoch is the server's epoch at the latest read.
	epoch Epoch
	// beganBy is the earliest instant at which that epoch is known to have begun.
	beganBy clock.Instant
	// failedOver is set if the epoch may have begun with a failover.
	failedOver bool
	// stored is the stamp that the table is believed to hold.
	stored Stamp
}

// observe records the epoch and the stamp from a read that has just returned.
func (h *history) observe(now clock.Instant, current Epoch, stored Stamp) {
	if current != h.epoch {
		sawAnotherEpoch := h.epoch != NoEpoch
		h.failedOver = sawAnotherEpoch || current != firstTimeline
		h.epoch = current
		h.beganBy = now
	}
	h.stored = stored
	if stored.Epoch == current {
		h.beganBy = min(h.beganBy, now.Add(-stored.Age))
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
func (h history) nextStamp(now clock.Instant, duration time.Duration) (next Stamp, due bool) {
	if !h.failedOver {
		// After an upgrade or a restore, timelines start again from 1. A stamp with a higher number
		// must be overwritten, or it would be believed when a failover reaches that number.
		return Stamp{Epoch: h.epoch}, h.stored.Epoch > h.epoch
	}
	next = Stamp{Epoch: h.epoch, Age: now.Sub(h.beganBy).Truncate(time.Second)}
	if h.stored.Epoch != h.epoch {
		return next, true
	}
	hasDoubled := next.Age > 2*h.stored.Age
	endsTheWait := h.stored.Age < duration && duration <= next.Age
	return next, hasDoubled || endsTheWait
}

// StatedDuration returns the longest duration that a Lease shows a lost term may have had: that of
// its holder or its last term, or the most that a growing term may state.
func StatedDuration(r lease.Record) time.Duration {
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
	renewed  lease.Stamp
	nonce    string
}

// StoredForm implements [lease.Original].
func (original) StoredForm() {}

// AsRead marks a stored Record, so that [Client.Swap] can tell whether a change to it begins a term.
func AsRead(r lease.Record) lease.Record {
	if r.Exists() {
		r.Original = originalOf(r)
	}
	return r
}

func originalOf(r lease.Record) original {
	term, _ := r.Term()
	return original{acquired: r.Spec.Acquired, renewed: r.Spec.Renewed, nonce: term.Nonce}
}

// beginsTerm reports whether writing next would begin a new term. It is false for a change of
// annotations, a renewal, a release, and a holder that recreates its own Lease.
func beginsTerm(next lease.Record) bool {
	read, _ := next.Original.(original)
	term, isCurrent := next.Term()
	return isCurrent && term.Nonce != read.nonce && next.Spec.Acquired != read.acquired
}

// ReplacedRenewal reports whether next is a holder's renewal or release. If so, it also returns the
// renewal time that next replaces.
func ReplacedRenewal(next lease.Record) (renewed time.Time, isHolders bool) {
	read, wasRead := next.Original.(original)
	return read.renewed.Time(), wasRead && next.Spec.Renewed != read.renewed && !beginsTerm(next)
}
