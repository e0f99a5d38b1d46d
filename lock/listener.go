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
	// Silent is called when a holder that this candidate must outwait has stopped renewing,
	// and again if a deletion restarts a long wait for it.
	Silent(election.View)
	// SilenceChanged is called with the most serious Silence among the Leases, and with the View of
	// that Lease. It is called before Saw.
	SilenceChanged(Silence, election.View)
	// Asked is called with the result of each request for a promise.
	Asked(peer lease.Offer, err error)
}

// An announcer tells the Listener what has changed since the previous Advance.
type announcer struct {
	listener Listener
	// leases has one element for each of the Election's Leases.
	leases    []announced
	lastStall error
	// worst is the last argument of SilenceChanged.
	worst worstSilence
}

// A worstSilence is the most serious Silence among the Leases.
type worstSilence struct {
	silence Silence
	// index and changedAt identify the wait. They are set only for a LongSilence.
	index     int
	changedAt clock.Instant
}

// announced is what the Listener already knows about one Lease.
type announced struct {
	changedAt clock.Instant
	version   uint64
	silence   silenceTracker
}

func (a *announcer) announce(e *election.Election) {
	for len(a.leases) < e.Tracked() {
		a.leases = append(a.leases, announced{})
	}
	a.announceSilence(e)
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
	if v.ChangedAt != last.changedAt || v.Record.Version != last.version {
		last.changedAt = v.ChangedAt
		last.version = v.Record.Version
		a.listener.Saw(v, role)
	}
}

func (a *announcer) announceSilence(e *election.Election) {
	var worst worstSilence
	for i := range a.leases {
		if !e.Awaits(i) {
			continue
		}
		v := e.View(i)
		silence, becameSilent := a.leases[i].silence.update(v)
		restarted := silence == LongSilence && v.ChangedAt != a.leases[i].changedAt
		if becameSilent || restarted {
			a.listener.Silent(v)
		}
		if silence == LongSilence && worst.silence != LongSilence {
			worst = worstSilence{index: i, changedAt: v.ChangedAt}
		}
		worst.silence = max(worst.silence, silence)
	}
	if worst != a.worst {
		a.worst = worst
		a.listener.SilenceChanged(worst.silence, e.View(worst.index))
	}
}
