package term

import (
	"syscall"
	"time"

	"leaderexec/internal/clock"
)

// A Signal is one that this process has received.
type Signal struct {
	Number syscall.Signal
	// Stops is set for a request to stop. EndsStandby is set for those too, and for a few more.
	Stops, EndsStandby bool
	Reach              Reach
}

// Reach says whether the sender of a Signal sent it to the job's command too.
type Reach uint8

// The values of Reach.
const (
	OnlyUs Reach = iota
	ProbablyCommand
	SurelyCommand
)

// Signalled passes on a Signal.
func (m *Machine) Signalled(now clock.Instant, sig Signal) {
	if m.state >= Over {
		return
	}
	if m.jobIsUp {
		m.passedOn(sig.Number)
	}
	dismisses := sig.EndsStandby
	if m.HasJob() {
		dismisses = sig.Stops
	}
	switch {
	case dismisses && m.dismissedBy == 0:
		m.dismiss(now, sig)
	case dismisses && m.WindingDown():
		m.noteReach(now, sig)
		m.finishWindDown(now)
	case m.jobIsUp && (sig.Reach == OnlyUs || sig.Reach == ProbablyCommand && !dismisses):
		if dismisses {
			m.resendAt = clock.Never
		}
		m.do(Action{Kind: Forward, Signal: sig.Number})
	case !m.jobIsUp && !dismisses:
		m.do(Action{Kind: DroppedSignal, Signal: sig.Number, State: m.state})
	}
}

// HasJob reports whether a request to stop would find something to stop.
func (m *Machine) HasJob() bool {
	return m.jobIsUp || m.state == Lingering || m.warm == daemonised && m.state < Running
}

// Reach is that of the request to stop.
func (m *Machine) Reach() Reach { return m.reach }

// dismiss handles the first signal that asks this process to finish.
func (m *Machine) dismiss(now clock.Instant, sig Signal) {
	m.dismissedBy = sig.Number
	if m.HasJob() {
		m.killAt, m.everyoneAt = now.Add(m.config.KillAfter), afterQuarters(now, m.config.KillAfter, 3)
	}
	m.noteReach(now, sig)
	switch {
	case m.WindingDown() && sig.Reach == OnlyUs:
		m.wind.ends = min(m.wind.ends, afterQuarters(now, m.config.KillAfter, 2))
	case m.WindingDown():
		m.finishWindDown(now)
	case sig.Reach != OnlyUs || !m.beginWindDown(now, m.config.KillAfter):
		m.passOnRequest(sig.Number)
	}
}

// noteReach keeps a request that the command has had from being sent to it again.
func (m *Machine) noteReach(now clock.Instant, sig Signal) {
	m.reach = max(m.reach, sig.Reach)
	if m.jobIsUp && sig.Reach == ProbablyCommand {
		m.resendAt = now.Add(m.config.Grace)
	}
}

// passOnRequest lets a job that works, or stands by warm, drain. Anything else is stopped.
func (m *Machine) passOnRequest(sig syscall.Signal) {
	if m.state != Running && (m.state != StandingBy || !m.jobIsUp) {
		m.End(signalled)
		return
	}
	if m.reach == OnlyUs {
		m.do(Action{Kind: AskToStop, Signal: sig})
	}
	m.enter(Draining)
}

// keepDrainTime runs the timers of a request to stop.
func (m *Machine) keepDrainTime(now clock.Instant) {
	if now >= m.resendAt {
		m.resendAt = clock.Never
		if m.state == Draining {
			m.do(Action{Kind: AskToStop, Signal: m.dismissedBy})
		}
	}
	if now >= m.killAt {
		m.killAt, m.everyoneAt = clock.Never, clock.Never
		m.do(Action{Kind: KillAfterPassed})
		m.End(signalled)
		m.stopTree(0)
	}
	if now >= m.everyoneAt {
		m.everyoneAt = clock.Never
		m.do(Action{Kind: SignalEveryone})
	}
}

// afterQuarters is when so many quarters of a time have passed. A time without end gives clock.Never.
func afterQuarters(now clock.Instant, whole, quarters time.Duration) clock.Instant {
	if now.Add(whole) == clock.Never {
		return clock.Never
	}
	return now.Add(whole / 4 * quarters)
}
