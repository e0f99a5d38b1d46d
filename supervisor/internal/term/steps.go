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
	// Moot is set if the term was ended meanwhile, so that its failure says nothing.
	Moot bool
}

// StepEnded answers RunBefore or RunAfter.
func (m *Machine) StepEnded() { m.step.running = false }

// RunHook asks for a hook, whose whole tree is killed at the limit. EndHook answers it.
func (m *Machine) RunHook(now clock.Instant, limit time.Duration) {
	if !m.Held(now) || m.state != Preparing && m.state != Finishing {
		m.do(Action{Kind: EndHook, Hook: Hook{TooLate: true, Moot: m.state == Stopping}})
		return
	}
	m.command, m.hook, m.hookEnds = hookCommand, Hook{}, now.Add(limit)
	m.do(Action{Kind: StartHook})
}

// commandEnded is for every end but the job's own exit. What a hook leaves
// before the job becomes part of the job; after it, that is stopped.
func (m *Machine) commandEnded(hook Hook) {
	if m.command != hookCommand {
		m.command = noCommand
		return
	}
	hook.TimedOut = m.hook.TimedOut
	m.hook, m.hookEnds = hook, clock.Never
	if m.state == Finishing && m.tree == occupied {
		m.command = hookLeftovers
		m.stopTree(m.config.Grace)
	} else {
		m.endHook()
	}
}

func (m *Machine) endHook() {
	m.command, m.hook.Moot = noCommand, m.state == Stopping
	m.do(Action{Kind: EndHook, Hook: m.hook})
}

// LetGo releases the Lease ahead of the remaining steps, which then run outside the promise.
func (m *Machine) LetGo() {
	if m.state == Finishing && m.idle() {
		m.lease = lost
		m.do(Action{Kind: Release})
	}
}
