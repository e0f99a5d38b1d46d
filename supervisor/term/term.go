package term

import (
	"syscall"
	"time"

	"leaderexec/internal/clock"
)

// A Machine is the state of one term. It is not safe for concurrent use.
type Machine struct {
	config Config
	state  State
	// actions have not been collected by the driver yet.
	actions []Action

	lease leaseState
	// stopAt is the Lease's latest stop deadline.
	stopAt clock.Instant

	tree treeState
	// jobIsUp is set from the order to start the command until the command has ended.
	jobIsUp bool
	warm    warmState

	steps      stepProgress
	hookState  hookState
	hookResult Hook

	// requestSignal is the first signal that asked leaderexec to stop, or 0.
	requestSignal syscall.Signal
	// requestReach says whether the sender of that request signalled the command too.
	requestReach Reach
	windDown     windDown
	// stopGrace is the grace with which the state Stopping was entered.
	stopGrace time.Duration
	// workEnds is when even busy leftovers are stopped. It is 0 unless Config.FinishWork applies.
	workEnds clock.Instant

	timers
	endingFacts
}

// timers holds the times at which the Machine must act. One that is not set is clock.Never.
type timers struct {
	// hookEnds is when the running hook times out.
	hookEnds clock.Instant
	// lingerEnds is when the leftovers are surveyed or stopped.
	lingerEnds clock.Instant

	// The rest run after a request to stop.

	// resendAt is when to send the request to a command that was assumed to have received it.
	resendAt clock.Instant
	// signalEveryoneAt is when the rest of the job gets the stop signal.
	signalEveryoneAt clock.Instant
	// killAt is when Config.KillAfter has passed.
	killAt clock.Instant
}

var noTimers = timers{
	hookEnds:         clock.Never,
	lingerEnds:       clock.Never,
	resendAt:         clock.Never,
	signalEveryoneAt: clock.Never,
	killAt:           clock.Never,
}

func (t timers) earliest() clock.Instant {
	return min(t.hookEnds, t.lingerEnds, t.resendAt, t.signalEveryoneAt, t.killAt)
}

// New returns a Machine that is standing by.
func New(config Config) *Machine {
	return &Machine{config: config, timers: noTimers, windDown: windDown{ends: clock.Never}}
}

// State returns the current state.
func (m *Machine) State() State { return m.state }

// JobIsUp reports whether the guard has been ordered to start the command, and the command has
// not ended.
func (m *Machine) JobIsUp() bool { return m.jobIsUp }

// Began reports whether the Lease was ever acquired for this term. A warm job alone does not count.
func (m *Machine) Began() bool { return m.lease == held || m.lease == lost }

// Held reports whether the Lease is still held, and its stop deadline has not passed.
func (m *Machine) Held(now clock.Instant) bool { return m.lease == held && now < m.stopAt }

// Actions advances the Machine to now. It returns what the driver must do about the events since
// the previous call, and when to call again if no event arrives first.
func (m *Machine) Actions(now clock.Instant) (actions []Action, wakeAt clock.Instant) {
	m.fireTimers(now)
	m.proceed()
	actions = m.actions
	m.actions = nil
	return actions, min(m.earliest(), m.windDown.ends)
}

func (m *Machine) fireTimers(now clock.Instant) {
	if now >= m.hookEnds {
		m.timeOutHook()
	}
	if now >= m.windDown.ends {
		m.finishWindDown(now)
	}
	if now >= m.lingerEnds {
		m.timeOutLingering()
	}
	m.fireDrainTimers(now)
}

// proceed makes the transitions that wait for a step or for processes to end. One call can pass
// through several states.
func (m *Machine) proceed() {
	if m.config.Warm {
		m.keepWarm()
	}
	if m.steps.running || m.awaitsWarmStart() {
		return
	}
	if m.state == Preparing {
		m.proceedWithPreparing()
	}
	jobIsEnding := m.state == Lingering || m.state == Stopping
	if jobIsEnding && m.idle() {
		m.beginFinishing()
	}
	if m.state == Finishing {
		m.proceedWithFinishing()
	}
}

// idle reports whether no process of the term is running or about to start. Releasing the Lease is
// safe only then.
func (m *Machine) idle() bool {
	return m.tree == empty && !m.jobIsUp && m.hookState == noHook
}

// proceedWithPreparing runs the next step, or the job once no step is left.
func (m *Machine) proceedWithPreparing() {
	switch {
	case m.steps.next < m.config.Before:
		m.runNextStep(RunBefore)
	case m.config.Warm:
		m.activate()
	default:
		m.enter(Running)
		m.startJob()
	}
}

func (m *Machine) startJob() {
	m.jobIsUp = true
	m.emit(Action{Kind: StartJob})
}

// stop enters the state Stopping. The tree is killed after grace.
func (m *Machine) stop(grace time.Duration) {
	m.cancelWindDown()
	m.lingerEnds = clock.Never
	m.stopGrace = grace
	m.enter(Stopping)
	m.stopTree(grace)
}

// stopTree orders the guard to stop whatever is running. It does not change the state.
func (m *Machine) stopTree(grace time.Duration) {
	if !m.idle() {
		m.emit(Action{Kind: StopTree, Grace: grace})
	}
}

// killTree orders the guard to kill whatever is running, without grace.
func (m *Machine) killTree() { m.stopTree(0) }

func (m *Machine) beginFinishing() {
	m.cancelWindDown()
	m.steps = stepProgress{}
	m.timers = noTimers
	m.enter(Finishing)
}

// proceedWithFinishing runs the next step, or ends the term once no step is left. A warm job that
// never had a term gets no steps.
func (m *Machine) proceedWithFinishing() {
	switch {
	case m.Began() && m.steps.next < m.config.After:
		m.runNextStep(RunAfter)
	case m.idle():
		m.finish()
	}
}

// finish ends the term and releases the Lease. Call it only while the Machine is idle.
func (m *Machine) finish() {
	m.enter(Over)
	m.emit(Action{Kind: Release})
}

func (m *Machine) enter(state State) {
	m.state = state
	m.emit(Action{Kind: Entered, State: state})
}

// emit queues an action for the driver.
func (m *Machine) emit(action Action) { m.actions = append(m.actions, action) }
