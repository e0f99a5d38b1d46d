package term

import (
	"time"

	"leaderexec/internal/clock"
)

// A step before or after the job runs outside the Machine. It may ask for one
// hook at a time: a program that runs under the promise, in the job's tree.

// A Hook is what became of one.
type Hook struct {
	// Exit is nil if it was TooLate to start it, or if the guard died.
	Exit              *Exit
	TooLate, TimedOut bool
	// Moot is set if the term was ended while the hook ran, so its failure should not be reported.
	Moot bool
}

type hookState uint8

const (
	noHook hookState = iota
	hookRunning
	// hookOverdue: it has timed out beside a warm job and still runs, but EndHook has been sent.
	hookOverdue
	// hookLeftovers: a hook after the job has exited, and what it left is being stopped.
	hookLeftovers
)

// StepEnded answers RunBefore or RunAfter.
func (m *Machine) StepEnded() { m.step.running = false }

// RunHook asks for a hook, whose whole tree is killed at the limit. EndHook answers it.
func (m *Machine) RunHook(now clock.Instant, limit time.Duration) {
	if !m.Held(now) || m.state != Preparing && m.state != Finishing {
		m.do(Action{Kind: EndHook, Hook: Hook{TooLate: true, Moot: m.hookIsMoot()}})
		return
	}
	m.hookAt, m.hook, m.hookEnds = hookRunning, Hook{}, now.Add(limit)
	m.do(Action{Kind: StartHook})
}

// HookExited says that a hook has ended. Its descendants may live on.
func (m *Machine) HookExited(exit Exit) {
	m.tried = true
	if m.state < Over {
		m.hookEnded(Hook{Exit: &exit})
	}
}

// timeHookOut kills the hook's tree, unless a warm job is in it. Then the step ends the term, with the usual grace.
func (m *Machine) timeHookOut() {
	m.hookEnds, m.hook.TimedOut = clock.Never, true
	if m.config.Warm && m.state != Finishing {
		m.endHook()
		m.hookAt = hookOverdue
	} else {
		m.stopTree(0)
	}
}

// hookEnded makes what a hook leaves before the job part of the job. After the job, that is stopped.
func (m *Machine) hookEnded(hook Hook) {
	if m.hookAt != hookRunning {
		m.hookAt = noHook
		return
	}
	hook.TimedOut = m.hook.TimedOut
	m.hook, m.hookEnds = hook, clock.Never
	if m.state == Finishing && m.tree == occupied {
		m.hookAt = hookLeftovers
		m.stopTree(m.config.Grace)
	} else {
		m.endHook()
	}
}

func (m *Machine) endHook() {
	m.hookAt, m.hook.Moot = noHook, m.hookIsMoot()
	m.do(Action{Kind: EndHook, Hook: m.hook})
}

func (m *Machine) hookIsMoot() bool { return m.state == Stopping || m.state == Lingering }

// LetGo releases the Lease ahead of the remaining steps, which then run outside the promise.
func (m *Machine) LetGo() {
	if m.state == Finishing && m.idle() {
		m.lease = lost
		m.do(Action{Kind: Release})
	}
}
