package term

import (
	"cmp"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A request to stop and a yield are planned, so the job may be given time before it is
// signalled: first a hook runs beside it, and then there is a pause. That is the wind-down.

type windPhase uint8

const (
	notWinding windPhase = iota
	inHook
	inPause
	woundDown
)

type windDown struct {
	phase windPhase
	// ends is when the job is signalled at the latest. It is clock.Never outside the hook and the pause.
	ends clock.Instant
	// yield is set if the wind-down is for one. The job is then killed at killAt.
	yield  lease.Outcome
	killAt clock.Instant
}

// WindingDown reports whether the job is about to be signalled.
func (m *Machine) WindingDown() bool { return m.wind.phase == inHook || m.wind.phase == inPause }

// Yield ends the term for someone who has asked for the Lease.
func (m *Machine) Yield(now clock.Instant, why lease.Outcome) {
	if m.beginWindDown(now, m.config.YieldGrace) {
		m.wind.yield, m.wind.killAt = why, now.Add(m.config.YieldGrace)
	} else {
		m.endWithin(why, m.config.YieldGrace)
	}
}

// beginWindDown reports whether there is one. It leaves the job half of the time until SIGKILL.
func (m *Machine) beginWindDown(now clock.Instant, untilKill time.Duration) bool {
	works := m.state == Running || m.state == Lingering && m.Began()
	if !works || m.wind.phase != notWinding || untilKill == 0 || !m.config.StoppingHook && m.config.StopDelay == 0 {
		return false
	}
	m.wind.phase, m.wind.ends = inHook, afterQuarters(now, untilKill, 2)
	m.do(Action{Kind: WindingDown})
	if m.config.StoppingHook {
		m.do(Action{Kind: StartStoppingHook})
	} else {
		m.StoppingHookEnded(now)
	}
	return true
}

// StoppingHookEnded answers StartStoppingHook.
func (m *Machine) StoppingHookEnded(now clock.Instant) {
	if m.wind.phase == inHook {
		m.wind.phase, m.wind.ends = inPause, min(m.wind.ends, now.Add(m.config.StopDelay))
	}
}

// finishWindDown goes on to the stop that it was for.
func (m *Machine) finishWindDown(now clock.Instant) {
	m.cancelWindDown()
	if m.wind.yield.Reason != "" {
		m.endWithin(m.wind.yield, max(m.wind.killAt.Sub(now), 0))
	} else {
		m.passOnRequest(m.dismissedBy)
	}
}

func (m *Machine) cancelWindDown() {
	if m.wind.phase == inHook {
		m.do(Action{Kind: KillStoppingHook})
	}
	m.wind.phase, m.wind.ends = woundDown, clock.Never
}

// endedByHook is the Ending of a job that ends while the hook runs, which may have told it to.
func (m *Machine) endedByHook() lease.Outcome { return cmp.Or(m.wind.yield, signalled) }
