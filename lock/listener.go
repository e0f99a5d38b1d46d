package lock

import (
	"errors"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A Listener is notified of what a Campaign sees, for logs and metrics. It is called on the
// goroutine that renews the Lease, so it must not block.
type Listener interface {
	// Saw is called for each new version of a Lease.
	Saw(election.View, election.Role)
	// Renewed is called with the result of each renewal.
	Renewed(took time.Duration, err error)
	// Failed is called for each failure that will be retried.
	Failed(err error)
	// Polling is called, possibly many times, once a watch has been refused or does not work.
	Polling(err error)
	// Silent is called when a holder that rides out outages has stopped renewing, and this
	// candidate has to wait for its long duration.
	Silent(election.View)
	// Asked is called with the result of each request for a promise.
	Asked(peer lease.Offer, err error)
}

// An announcer tells the Listener what has changed since the previous Advance.
type announcer struct {
	listener Listener
	// leases has one element for each of the Election's Leases.
	leases    []announced
	lastStall error
}

// announced is what the Listener already knows about one Lease.
type announced struct {
	changedAt clock.Instant
	version   uint64
	isSilent  bool
}

func (a *announcer) announce(e *election.Election) {
	for len(a.leases) < e.Tracked() {
		a.leases = append(a.leases, announced{})
	}
	for i := range a.leases {
		a.announceLease(e.View(i), e.Role(i), &a.leases[i])
		if cause := e.PollingCause(i); cause != nil {
			a.listener.Polling(cause)
		}
	}
	err := e.Status().RequestErr
	if errors.Is(err, election.ErrStalled) && !errors.Is(err, a.lastStall) {
		a.lastStall = err
		a.listener.Failed(err)
	}
}

func (a *announcer) announceLease(v election.View, role election.Role, last *announced) {
	if !v.Known {
		return
	}
	specChanged := v.ChangedAt != last.changedAt
	if specChanged {
		last.isSilent = false
	}
	if specChanged || v.Record.Version != last.version {
		last.changedAt = v.ChangedAt
		last.version = v.Record.Version
		a.listener.Saw(v, role)
	}
	if !last.isSilent && mustOutwaitSilentHolder(v) {
		last.isSilent = true
		a.listener.Silent(v)
	}
}

func mustOutwaitSilentHolder(v election.View) bool {
	holderRidesOut := v.ShortTenure() < v.Tenure
	isSilent := v.ConfirmedAt >= v.SilentFrom()
	return holderRidesOut && isSilent && !v.PeerStatus.Admitted && !v.Mine()
}
