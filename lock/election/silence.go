package election

import (
	"time"

	"leaderexec/internal/clock"
)

// This file tells a long wait for a holder that may be dead from an ordinary wait. It affects only
// messages and readiness.

// Awaits reports whether the candidate is waiting, and keeps up with the Lease that has the given index.
// The View of any other Lease may be out of date.
func (e *Election) Awaits(index int) bool {
	t := e.leases[index]
	isNeeded := e.Role(index) == Wanted || e.excluderFor(t) != nil
	return e.status.Phase == Waiting && isNeeded && !t.isIgnored
}

// Outwaits reports whether the candidate must wait out a term unless its holder releases the Lease.
// That is not so for a hold, or for a peer, which can take over early.
func (v View) Outwaits() bool {
	return v.Known && !v.Mine() && v.Now.Mono < v.outwaitedAt()
}

// WaitsForErasedTerm reports whether the wait is for a term that the Lease no longer shows, so that
// no change to the Lease can end it.
func (v View) WaitsForErasedTerm() bool {
	isShown := v.Record.Exists() && v.Term.Nonce != "" && v.Term.Nonce == v.Erased.Nonce
	return v.Now.Mono < v.Erased.Until && !isShown
}

// IsSilent reports whether a working server has shown no renewal for the holder's short duration.
func (v View) IsSilent() bool {
	silentFrom := max(v.ChangedAt, v.RecoveredAt).Add(v.renewalInterval())
	return v.Outwaits() && v.RequestErr == nil && v.ConfirmedAt >= silentFrom
}

// IsSlowToExpire reports whether the candidate would have to wait for a silent holder for more than
// one further lease duration.
func (v View) IsSlowToExpire() bool {
	return v.Outwaits() && v.outwaitedAt() > v.ChangedAt.Add(v.renewalInterval()+v.Timing.Lease)
}

func (v View) outwaitedAt() clock.Instant {
	if v.PeerStatus.Admitted {
		return v.Erased.Until
	}
	return v.ExpiresAt()
}

// renewalInterval returns the time within which a live holder renews the Lease, or puts it back.
func (v View) renewalInterval() time.Duration {
	switch {
	case v.Record.Exists() && v.Record.Spec.Holder != "" && v.Tenure > 0:
		return v.ShortTenure()
	case v.Term.Open():
		return v.Term.ShortDuration()
	default:
		return v.Timing.Lease
	}
}
