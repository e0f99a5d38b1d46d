// Package term is one term as a state machine. It reads no clock and does no
// I/O: each method is an event, and Actions says what to do about it.
//
// It keeps the election's side of the promise with three rules:
//
//   - Nothing is started, and no warm job activated, unless the Lease is held and the guard has its deadlines.
//   - Every change of the deadlines is passed to the guard, which kills by them.
//   - Release is asked for only while no process of the term can be alive.
package term

import (
	"syscall"
	"time"

	"leaderexec/internal/clock"
)

// A State is how far a term has come. It only moves forward.
type State uint8

// The states.
const (
	// StandingBy: the Lease is not held yet. A warm job is running.
	StandingBy State = iota
	// Preparing: the steps that come before the job are running.
	Preparing
	// Running: the job's command has been ordered to start, or to be activated, and has not exited.
	Running
	// Draining: the same, and it has been passed a request to stop.
	Draining
	// Lingering: the command has exited unasked, and what it left behind may finish.
	Lingering
	// Stopping: all of the job is being stopped. The Ending is known from here on.
	Stopping
	// Finishing: the job is gone, and the steps that come after it are running.
	Finishing
	// Over: nothing is running, and the Lease may be released.
	Over
	// Deserted: the job cannot be killed, but dies with this process, which must exit without releasing.
	Deserted
)

// Config is fixed for a term.
type Config struct {
	// Before and After count the steps around the job.
	Before, After int
	// Grace is the time from the stop signal to SIGKILL.
	Grace time.Duration
	// YieldGrace is the time from a yield to SIGKILL.
	YieldGrace time.Duration
	// StoppingHook and StopDelay make up the wind-down.
	StoppingHook bool
	StopDelay    time.Duration
	// KillAfter is the time from a request to stop to SIGKILL.
	KillAfter time.Duration
	// Linger says how long the processes that a command leaves behind may go on.
	Linger func(Exit) time.Duration
	// FinishWork, if set, is how long lingering is extended after status 0 for work that is getting on.
	FinishWork time.Duration
	// StopStraySleeps has lingering not wait for a sleep that nothing else waits for.
	StopStraySleeps bool
	// Detach leaves running, outside the promise, what a command leaves behind when it exits 0 by itself.
	Detach bool
	// Init is set for PID 1, whose exit kills the job even if that belongs to another user.
	Init bool
	// Warm starts the job at once, and activates it where another would be started.
	Warm bool
}

// An Action is work for the driver, to be done in order.
type Action struct {
	Kind           ActionKind
	StopAt, KillAt clock.Instant
	Counted        uint64
	Signal         syscall.Signal
	Grace          time.Duration
	Step           int
	Hook           Hook
	State          State
}

// An ActionKind says what to do, and which fields of the Action are set.
type ActionKind uint8

// The kinds of Action.
const (
	// For the guard.
	SetDeadlines ActionKind = iota // StopAt, KillAt, Counted
	StartJob
	StartHook
	Activate
	ClosePipe
	Forward   // Signal
	AskToStop // Signal
	StopTree  // Grace
	SignalEveryone
	Survey
	StopStraySleeps
	Detach

	// For the steps. Each RunBefore and RunAfter is answered with StepEnded.
	RunBefore // Step
	RunAfter  // Step
	EndHook   // Hook
	StartStoppingHook
	KillStoppingHook

	// For the election.
	Release

	// These need no work, and are only logged.
	Entered // State
	WindingDown
	LostLease
	DroppedSignal // Signal
	KillAfterPassed
)

// A Machine is one term.
type Machine struct {
	config  Config
	state   State
	actions []Action

	lease  leaseState
	stopAt clock.Instant
	tree   treeState
	// jobIsUp is set from the order to run the job's command until that has ended.
	jobIsUp bool
	warm    warmState
	hookAt  hookState
	hook    Hook
	step    step

	wind windDown
	// reach is that of the request to stop.
	reach Reach
	// grace is that of the stop under way.
	grace time.Duration
	// workEnds is zero unless what the command left behind may be unfinished work.
	workEnds clock.Instant

	timers
	endingFacts
}

// timers are clock.Never unless their time is running.
type timers struct {
	hookEnds, lingerEnds clock.Instant
	// After a request to stop: when to send it after all, when to signal the rest of the job, and when to kill.
	resendAt, everyoneAt, killAt clock.Instant
}

var noTimers = timers{clock.Never, clock.Never, clock.Never, clock.Never, clock.Never}

// leaseState says whether the promise covers what would be started now.
type leaseState uint8

const (
	unheld leaseState = iota
	held
	// lost: the Lease is overdue, or another's, or the guard is dead, or it has been let go.
	lost
	// declined: a warm job has begun to end before any term, so there will be none.
	declined
)

// treeState says whether any process of the term may be alive. Only a report from the guard makes it empty again.
type treeState uint8

const (
	empty treeState = iota
	occupied
)

// A step is the progress through the Before or the After list.
type step struct {
	next    int
	running bool
}

// New returns a Machine that is standing by.
func New(config Config) *Machine {
	return &Machine{config: config, timers: noTimers, wind: windDown{ends: clock.Never}}
}

// State returns the present one.
func (m *Machine) State() State { return m.state }

// JobIsUp reports whether the guard has been told to run the job's command, and that has not ended.
func (m *Machine) JobIsUp() bool { return m.jobIsUp }

// Began reports whether there is or was a term, and not only a warm job.
func (m *Machine) Began() bool { return m.lease == held || m.lease == lost }

// Held reports whether the Lease is still held, and within its deadline.
func (m *Machine) Held(now clock.Instant) bool { return m.lease == held && now < m.stopAt }

// Actions returns what to do about the events since the last call, and when to call it again.
func (m *Machine) Actions(now clock.Instant) (actions []Action, wakeAt clock.Instant) {
	m.keepTime(now)
	m.proceed()
	actions, m.actions = m.actions, nil
	return actions, min(m.hookEnds, m.lingerEnds, m.resendAt, m.everyoneAt, m.killAt, m.wind.ends)
}

func (m *Machine) do(action Action) { m.actions = append(m.actions, action) }

func (m *Machine) enter(state State) {
	m.state = state
	m.do(Action{Kind: Entered, State: state})
}

// idle reports whether nothing of the term is running, or about to.
func (m *Machine) idle() bool { return m.tree == empty && !m.jobIsUp && m.hookAt == noHook }

// proceed makes every move that was only waiting for something to end.
func (m *Machine) proceed() {
	if m.config.Warm {
		m.keepWarm()
	}
	if m.step.running || m.state == Preparing && m.jobIsUp && m.tree == empty {
		return
	}
	switch {
	case m.state != Preparing:
	case m.step.next < m.config.Before:
		m.runStep(RunBefore)
	case m.config.Warm:
		m.activate()
	default:
		m.enter(Running)
		m.startJob()
	}
	if (m.state == Lingering || m.state == Stopping) && m.idle() {
		m.cancelWindDown()
		m.step, m.timers = step{}, noTimers
		m.enter(Finishing)
	}
	if m.state == Finishing && m.Began() && m.step.next < m.config.After {
		m.runStep(RunAfter)
	} else if m.state == Finishing && m.idle() {
		m.finish()
	}
}

func (m *Machine) startJob() {
	m.jobIsUp = true
	m.do(Action{Kind: StartJob})
}

func (m *Machine) runStep(kind ActionKind) {
	m.do(Action{Kind: kind, Step: m.step.next})
	m.step = step{next: m.step.next + 1, running: true}
}

func (m *Machine) finish() {
	m.enter(Over)
	m.do(Action{Kind: Release})
}

func (m *Machine) keepTime(now clock.Instant) {
	if now >= m.hookEnds {
		m.timeHookOut()
	}
	if now >= m.wind.ends {
		m.finishWindDown(now)
	}
	if now >= m.lingerEnds && m.workEnds != 0 {
		m.lingerEnds = clock.Never
		m.do(Action{Kind: Survey})
	} else if now >= m.lingerEnds {
		m.stop(m.config.Grace)
	}
	m.keepDrainTime(now)
}

// stop moves on to Stopping.
func (m *Machine) stop(grace time.Duration) {
	m.cancelWindDown()
	m.lingerEnds, m.grace = clock.Never, grace
	m.enter(Stopping)
	m.stopTree(grace)
}

func (m *Machine) stopTree(grace time.Duration) {
	if !m.idle() {
		m.do(Action{Kind: StopTree, Grace: grace})
	}
}
