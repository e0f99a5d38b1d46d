package term

import (
	"syscall"
	"time"

	"leaderexec/internal/clock"
)

// The first request to stop, such as SIGTERM, starts a drain, which lasts at most Config.KillAfter:
//
//   - The wind-down, if there is one, may use the first half of that time.
//   - Then the command gets the request, unless the sender has signalled the command itself.
//   - After three quarters of the time, the rest of the job gets the stop signal.
//   - At the end, the tree is killed.

// A Signal describes a signal that leaderexec has received.
type Signal struct {
	Number syscall.Signal
	// Stops is set if the signal asks a running job to stop.
	Stops bool
	// EndsStandby is set if the signal asks leaderexec to stop while there is no job. That is true
	// of every signal with Stops, and of a few more.
	EndsStandby bool
	Reach       Reach
}

// Reach says whether the sender of a Signal sent it to the command too.
type Reach uint8

// The values of Reach, from the narrowest to the widest.
const (
	// OnlyUs means that only leaderexec received the signal.
	OnlyUs Reach = iota
	// ProbablyCommand means that the command has probably received it too.
	ProbablyCommand
	// SurelyCommand means that the command has certainly received it too.
	SurelyCommand
)

// HasJob reports whether a request to stop would find something to stop.
func (m *Machine) HasJob() bool {
	return m.jobIsUp || m.state == Lingering || m.daemonAwaitsActivation()
}

// StoppedBy returns the first signal that asked leaderexec to stop, or 0.
func (m *Machine) StoppedBy() syscall.Signal { return m.requestSignal }

// Reach says whether the sender of the request to stop signalled the command too.
func (m *Machine) Reach() Reach { return m.requestReach }

// Signalled handles a signal to leaderexec.
func (m *Machine) Signalled(now clock.Instant, sig Signal) {
	if m.state >= Over {
		return
	}
	if m.jobIsUp {
		m.recordSignal(sig.Number)
	}
	switch {
	case !m.isStopRequest(sig):
		m.handleOtherSignal(sig)
	case m.requestSignal == 0:
		m.handleFirstRequest(now, sig)
	default:
		m.handleRepeatedRequest(now, sig)
	}
}

func (m *Machine) isStopRequest(sig Signal) bool {
	if m.HasJob() {
		return sig.Stops
	}
	return sig.EndsStandby
}

// handleOtherSignal forwards a signal that is not a request to stop.
func (m *Machine) handleOtherSignal(sig Signal) {
	switch {
	case !m.jobIsUp:
		m.emit(Action{Kind: DroppedSignal, Signal: sig.Number, State: m.state})
	case sig.Reach != SurelyCommand:
		m.emit(Action{Kind: Forward, Signal: sig.Number})
	}
}

// handleFirstRequest starts the drain.
func (m *Machine) handleFirstRequest(now clock.Instant, sig Signal) {
	m.requestSignal = sig.Number
	if m.HasJob() {
		m.killAt = now.Add(m.config.KillAfter)
		m.signalEveryoneAt = afterQuarters(now, m.config.KillAfter, 3)
	}
	m.recordReach(now, sig)

	// A wind-down is pointless once the command has been signalled.
	onlyUs := sig.Reach == OnlyUs
	switch {
	case m.WindingDown() && onlyUs:
		// The wind-down of a yield continues, but within this request's limit too.
		m.windDown.ends = min(m.windDown.ends, afterQuarters(now, m.config.KillAfter, 2))
	case m.WindingDown():
		m.finishWindDown(now)
	case onlyUs && m.canWindDown(m.config.KillAfter):
		m.beginWindDown(now, m.config.KillAfter)
	default:
		m.deliverRequest(sig.Number)
	}
}

// handleRepeatedRequest ends a wind-down early, or else forwards the request.
func (m *Machine) handleRepeatedRequest(now clock.Instant, sig Signal) {
	switch {
	case m.WindingDown():
		m.recordReach(now, sig)
		m.finishWindDown(now)
	case m.jobIsUp && sig.Reach == OnlyUs:
		m.resendAt = clock.Never
		m.emit(Action{Kind: Forward, Signal: sig.Number})
	}
}

// recordReach keeps the command from getting a request twice. If it is uncertain whether the
// command has the request, it is sent after Config.Grace.
func (m *Machine) recordReach(now clock.Instant, sig Signal) {
	m.requestReach = max(m.requestReach, sig.Reach)
	if m.jobIsUp && sig.Reach == ProbablyCommand {
		m.resendAt = now.Add(m.config.Grace)
	}
}

// deliverRequest lets a running command drain, even that of a warm standby. In any other state it
// ends the term.
func (m *Machine) deliverRequest(sig syscall.Signal) {
	warmStandby := m.state == StandingBy && m.jobIsUp
	if m.state != Running && !warmStandby {
		m.End(signalled)
		return
	}
	if m.requestReach == OnlyUs {
		m.emit(Action{Kind: AskToStop, Signal: sig})
	}
	m.enter(Draining)
}

func (m *Machine) fireDrainTimers(now clock.Instant) {
	if now >= m.resendAt {
		m.resendAt = clock.Never
		if m.state == Draining {
			m.emit(Action{Kind: AskToStop, Signal: m.requestSignal})
		}
	}
	if now >= m.killAt {
		m.killAt = clock.Never
		m.signalEveryoneAt = clock.Never
		m.emit(Action{Kind: KillAfterPassed})
		m.Kill(signalled)
	}
	if now >= m.signalEveryoneAt {
		m.signalEveryoneAt = clock.Never
		m.emit(Action{Kind: SignalEveryone})
	}
}

// afterQuarters returns the time at which that many quarters of whole have passed. If whole is
// unlimited, it returns clock.Never.
func afterQuarters(now clock.Instant, whole time.Duration, quarters int) clock.Instant {
	if now.Add(whole) == clock.Never {
		return clock.Never
	}
	return now.Add(whole / 4 * time.Duration(quarters))
}
