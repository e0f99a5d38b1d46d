package term

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A request to stop and a yield are planned stops, so the job can be given notice before it is
// signalled. First the hook --on-stopping runs alongside it, and then the stop delay passes.
// Together they are the wind-down. A term has at most one.

type windDownPhase uint8

const (
	windDownNotBegun windDownPhase = iota
	inStoppingHook
	inStopDelay
	windDownOver
)

type windDown struct {
	phase windDownPhase
	// ends is the latest time at which the job is signalled. It is clock.Never except during the
	// hook and the delay.
	ends clock.Instant
	// yield is the term's outcome if the wind-down is for a yield. Otherwise it has no Reason.
	yield lease.Outcome
	// yieldKillAt is when that yield kills the job.
	yieldKillAt clock.Instant
}

func (w windDown) isForYield() bool { return w.yield.Reason != "" }

// WindingDown reports whether a wind-down is in progress, so the job is about to be signalled.
func (m *Machine) WindingDown() bool {
	return m.windDown.phase == inStoppingHook || m.windDown.phase == inStopDelay
}

// Yield ends the term because someone else has asked for the Lease.
func (m *Machine) Yield(now clock.Instant, why lease.Outcome) {
	grace := m.config.YieldGrace
	if !m.canWindDown(grace) {
		m.endWithin(why, grace)
		return
	}
	m.beginWindDown(now, grace)
	m.windDown.yield = why
	m.windDown.yieldKillAt = now.Add(grace)
}

// canWindDown reports whether a planned stop that kills after untilKill starts with a wind-down.
func (m *Machine) canWindDown(untilKill time.Duration) bool {
	configured := m.config.StoppingHook || m.config.StopDelay != 0
	jobIsWorking := m.state == Running || (m.state == Lingering && m.Began())
	return configured && jobIsWorking && m.windDown.phase == windDownNotBegun && untilKill != 0
}

// beginWindDown starts a wind-down that leaves the job at least half of untilKill to stop in.
func (m *Machine) beginWindDown(now clock.Instant, untilKill time.Duration) {
	m.windDown.ends = afterQuarters(now, untilKill, 2)
	m.emit(Action{Kind: WindingDown})
	if !m.config.StoppingHook {
		m.beginStopDelay(now)
		return
	}
	m.windDown.phase = inStoppingHook
	m.emit(Action{Kind: StartStoppingHook})
}

// StoppingHookEnded handles the end of the hook that StartStoppingHook started.
func (m *Machine) StoppingHookEnded(now clock.Instant) {
	if m.windDown.phase == inStoppingHook {
		m.beginStopDelay(now)
	}
}

func (m *Machine) beginStopDelay(now clock.Instant) {
	m.windDown.phase = inStopDelay
	m.windDown.ends = min(m.windDown.ends, now.Add(m.config.StopDelay))
}

// finishWindDown ends the wind-down, and carries out the stop that it was for.
func (m *Machine) finishWindDown(now clock.Instant) {
	m.cancelWindDown()
	if !m.windDown.isForYield() {
		m.deliverRequest(m.requestSignal)
		return
	}
	graceLeft := max(m.windDown.yieldKillAt.Sub(now), 0)
	m.endWithin(m.windDown.yield, graceLeft)
}

// cancelWindDown ends any wind-down, and prevents a later one.
func (m *Machine) cancelWindDown() {
	if m.windDown.phase == inStoppingHook {
		m.emit(Action{Kind: KillStoppingHook})
	}
	m.windDown.phase = windDownOver
	m.windDown.ends = clock.Never
}

// windDownOutcome is the ending of a job that ends while --on-stopping runs. The hook may have told
// the job to exit, so the exit does not count as the job's own.
func (m *Machine) windDownOutcome() lease.Outcome {
	if m.windDown.isForYield() {
		return m.windDown.yield
	}
	return signalled
}
