package term

import (
	"time"

	"leaderexec/internal/clock"
)

// The driver runs the steps before and after the job; the Machine only counts them. A step may
// request one hook at a time. The hook runs in the job's tree, so the same deadlines apply to it.

// stepProgress is the position in the steps before the job, and later in those after it.
type stepProgress struct {
	next    int
	running bool
}

// runNextStep starts a step. kind is RunBefore or RunAfter.
func (m *Machine) runNextStep(kind ActionKind) {
	m.emit(Action{Kind: kind, Step: m.steps.next})
	m.steps.next++
	m.steps.running = true
}

// StepEnded handles the end of the step that RunBefore or RunAfter started.
func (m *Machine) StepEnded() { m.steps.running = false }

// ReleaseEarly releases the Lease before the remaining steps, which then run without its protection. It
// does nothing unless the job and all hooks are gone.
func (m *Machine) ReleaseEarly() {
	if m.state == Finishing && m.idle() {
		m.lease = lost
		m.emit(Action{Kind: Release})
	}
}

// A Hook is the result of running a hook.
type Hook struct {
	// Exit is nil if the hook was not started, if the guard died, or if the hook timed out
	// alongside a warm job and is still running.
	Exit *Exit
	// TooLate is set if the hook was not started, because the term was lost or ending.
	TooLate bool
	// TimedOut is set if the hook exceeded its time limit.
	TimedOut bool
	// TermEnded is set if the term was ended while the hook ran, so its failure should not be reported.
	TermEnded bool
}

type hookState uint8

const (
	noHook hookState = iota
	hookRunning
	// hookAbandoned means that the hook has timed out alongside a warm job. It is still running,
	// but EndHook has already been emitted.
	hookAbandoned
	// hookCleaningUp means that a hook after the job has exited, and its descendants are being
	// stopped.
	hookCleaningUp
)

// RunHook requests a hook, whose whole tree is killed after limit. The action EndHook answers it.
func (m *Machine) RunHook(now clock.Instant, limit time.Duration) {
	runsSteps := m.state == Preparing || m.state == Finishing
	if !runsSteps || !m.Held(now) {
		m.emit(Action{Kind: EndHook, Hook: Hook{TooLate: true, TermEnded: m.endedDuringHook()}})
		return
	}
	m.hookState = hookRunning
	m.hookResult = Hook{}
	m.hookEnds = now.Add(limit)
	m.emit(Action{Kind: StartHook})
}

// HookExited handles the end of a hook. Its descendants may still be running.
func (m *Machine) HookExited(exit Exit) {
	m.mayHaveRun = true
	if m.state < Over {
		m.hookEnded(Hook{Exit: &exit})
	}
}

// timeOutHook kills the tree of a hook that has exceeded its limit.
func (m *Machine) timeOutHook() {
	m.hookEnds = clock.Never
	m.hookResult.TimedOut = true
	treeHasWarmJob := m.config.Warm && m.state != Finishing
	if !treeHasWarmJob {
		m.killTree()
		return
	}
	// Killing the tree would kill the warm job without grace. Report the timeout instead: the step
	// then ends the term, which stops the hook and the job in the usual way.
	m.endHook()
	m.hookState = hookAbandoned
}

// hookEnded records the result of the running hook, if there is one. The descendants of a hook
// before the job become part of the job. Those of a hook after the job are stopped.
func (m *Machine) hookEnded(result Hook) {
	if m.hookState != hookRunning {
		m.hookState = noHook
		return
	}
	result.TimedOut = m.hookResult.TimedOut
	m.hookResult = result
	m.hookEnds = clock.Never
	if m.state == Finishing && m.tree == occupied {
		m.hookState = hookCleaningUp
		m.stopTree(m.config.Grace)
		return
	}
	m.endHook()
}

// endHook returns the hook's result to the step that requested it.
func (m *Machine) endHook() {
	m.hookState = noHook
	m.hookResult.TermEnded = m.endedDuringHook()
	m.emit(Action{Kind: EndHook, Hook: m.hookResult})
}

func (m *Machine) endedDuringHook() bool { return m.state == Stopping || m.state == Lingering }
