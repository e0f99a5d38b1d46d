package term

import (
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/signals"
)

// LeaseChanged handles a new status of the election. counted is the serial number of the
// deadlines, which the guard acknowledges once it has them.
func (m *Machine) LeaseChanged(phase election.Phase, stopAt, killAt clock.Instant, counted uint64) {
	endingWithoutTerm := m.state > StandingBy && !m.Began()
	if m.state >= Over || endingWithoutTerm || phase == election.Waiting {
		return
	}
	if phase > election.Lost {
		// The election is leaving or done. For a standby, that means that it has given up waiting.
		if m.state == StandingBy {
			m.End(gaveUp)
		}
		return
	}

	// The guard must have the deadlines before any order to start something.
	m.stopAt = stopAt
	m.emit(Action{Kind: SetDeadlines, StopAt: stopAt, KillAt: killAt, Counted: counted})
	if m.state == StandingBy {
		m.lease = held
		m.enter(Preparing)
	}
	if phase == election.Lost {
		m.Overdue()
	}
}

// Overdue handles the passing of the stop deadline. The guard has already begun to stop the tree.
func (m *Machine) Overdue() {
	if m.lease != held || m.state >= Over {
		return
	}
	m.lease = lost
	m.emit(Action{Kind: LostLease})
	m.End(leaseLost)
	if m.state == Finishing {
		// End does nothing in this state, but a hook may be running.
		m.stopTree(m.config.Grace)
	}
}

// Started handles the guard's report that the command or a hook is running.
func (m *Machine) Started() {
	m.tree = occupied
	// A warm job does no work until it is activated.
	if !m.config.Warm || m.hookState != noHook {
		m.mayHaveRun = true
	}
}

// TooLate handles the guard's refusal to start the command or a hook after the stop deadline.
func (m *Machine) TooLate() {
	m.Overdue()
	if m.hookState != noHook {
		m.hookEnded(Hook{TooLate: true})
	} else {
		m.jobIsUp = false
	}
}

// Empty handles the guard's report that no process of the term is left, or that the leftovers have
// been detached.
func (m *Machine) Empty() {
	if m.state == Lingering && m.windDown.phase == inStoppingHook {
		m.ending = m.windDownOutcome()
	}
	m.tree = empty
	switch {
	case m.hookState == hookCleaningUp:
		m.endHook()
	case m.daemonAwaitsActivation():
		// The daemon has ended before it was activated, so the command's exit counts after all.
		m.recordOwnExit(*m.exit)
		m.stop(m.config.Grace)
	}
}

// GuardDied handles the death of the guard. Call it only once the tree has been killed and is gone.
func (m *Machine) GuardDied() {
	guardWasUnused := m.state == StandingBy && m.idle()
	if guardWasUnused || m.state >= Over {
		return
	}
	m.mayHaveRun = true // The guard may have forked the command and died before reporting that.
	treeWasKilled := m.tree == occupied
	if treeWasKilled && m.jobIsUp {
		m.exit = &Exit{Status: signals.ExitStatus(syscall.SIGKILL), Signalled: true}
	}
	m.tree = empty
	m.Overdue()
	m.End(leaseLost) // Overdue does nothing for a warm standby, which holds no Lease.

	// The guard will not report the end of the command or of a hook.
	m.jobIsUp = false
	if m.hookState == hookCleaningUp {
		m.endHook()
	}
	m.hookEnded(Hook{})
	if treeWasKilled {
		m.Leftovers()
	}
}

// Unkillable handles the kernel's refusal of SIGKILL for part of the tree. Normally the term keeps
// the Lease and waits for those processes. PID 1 can end them instead, by exiting.
func (m *Machine) Unkillable() {
	if !m.config.Init || m.state == StandingBy || m.state >= Over {
		return
	}
	m.End(leaseLost)
	m.enter(Deserted)
	m.timers = noTimers
}

// End stops the job for the given reason. If the job is already being stopped, the first reason
// stands.
func (m *Machine) End(why lease.Outcome) { m.endWithin(why, m.config.Grace) }

// Kill is like End, but kills the job without grace.
func (m *Machine) Kill(why lease.Outcome) {
	m.End(why)
	m.killTree()
}

func (m *Machine) endWithin(why lease.Outcome, grace time.Duration) {
	if m.state >= Stopping {
		return
	}
	if m.state == StandingBy && m.idle() {
		m.finish()
		return
	}
	if m.state == Lingering {
		// The command's own exit stays the ending, unless the guard finds leftovers to stop.
		m.endingIfLeftovers = why
	} else {
		m.ending = why
	}
	m.stop(grace)
}
