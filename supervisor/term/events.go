package term

import (
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/signals"
)

// From the election.

// LeaseChanged passes on the election's status. The guard acknowledges counted, once it has these deadlines.
func (m *Machine) LeaseChanged(phase election.Phase, stopAt, killAt clock.Instant, counted uint64) {
	switch {
	case m.state >= Over, phase == election.Waiting, m.state > StandingBy && !m.Began():
	case phase > election.Lost && m.state == StandingBy:
		m.End(gaveUp)
	case phase <= election.Lost:
		m.stopAt = stopAt
		m.do(Action{Kind: SetDeadlines, StopAt: stopAt, KillAt: killAt, Counted: counted})
		if m.state == StandingBy {
			m.lease = held
			m.enter(Preparing)
		}
		if phase == election.Lost {
			m.Overdue()
		}
	}
}

// From the guard.

// Overdue says that the deadline has passed, and the guard has begun to stop the tree.
func (m *Machine) Overdue() {
	if m.lease != held || m.state >= Over {
		return
	}
	m.lease = lost
	m.do(Action{Kind: LostLease})
	m.End(leaseLost)
	if m.state == Finishing {
		m.stopTree(m.config.Grace)
	}
}

// Started says that the job's command, or a hook, is running.
func (m *Machine) Started() {
	m.tree, m.tried = occupied, m.tried || !m.config.Warm || m.hookAt != noHook
}

// TooLate says that the guard has refused to start it, because of the deadline.
func (m *Machine) TooLate() {
	m.Overdue()
	if m.hookAt != noHook {
		m.hookEnded(Hook{TooLate: true})
	} else {
		m.jobIsUp = false
	}
}

// An Exit is how a command ended. One that cannot be started ends as it would in a shell.
type Exit struct {
	Status int
	// Signalled is set if a signal ended it; Asked, if the guard had begun to stop it.
	Signalled, Asked bool
	// Unstarted is set if it could not be started at all.
	Unstarted bool
}

// Exited says that the job's command has ended. Its descendants may live on.
func (m *Machine) Exited(now clock.Instant, exit Exit) {
	m.tried = m.tried || !m.config.Warm
	if m.state >= Over {
		return
	}
	m.jobIsUp, m.exit = false, &exit
	if m.wind.phase == inHook {
		m.End(m.endedByHook())
		return
	}
	// In the pause of a wind-down, the command knows of no request yet.
	dismissed := m.dismissedBy != 0 && m.wind.phase != inPause
	var linger time.Duration
	if !exit.Asked && !dismissed {
		linger = m.config.Linger(exit)
	}
	if m.state < Running && exit.Status == 0 && now.Add(linger) == clock.Never {
		m.warm = daemonised
		return
	}
	m.judgeExit(exit, dismissed, linger > 0)
	switch {
	case m.state == Stopping:
		m.stopTree(m.grace) // Now the rest of the job gets the stop signal.
	case linger > 0:
		m.linger(now, linger)
	case dismissed:
		m.stop(m.config.YieldGrace) // The program may be the child of a shell that the request has ended.
	default:
		m.stop(m.config.Grace)
	}
}

// linger gives what the command has left behind time to finish.
func (m *Machine) linger(now clock.Instant, length time.Duration) {
	succeeded := m.exit.Status == 0
	if succeeded && m.config.FinishWork > 0 {
		m.workEnds = now.Add(m.config.FinishWork)
	}
	m.lingerEnds = now.Add(length)
	m.enter(Lingering)
	switch {
	case succeeded && m.config.Detach:
		m.do(Action{Kind: Detach}) // The guard refuses if the deadline has passed, and then stops the tree.
	case m.config.StopStraySleeps:
		m.do(Action{Kind: StopStraySleeps})
	}
}

// Leftovers says that stopping the tree has found processes that outlived their command.
func (m *Machine) Leftovers() { m.cutShort() }

// Surveyed answers Survey: whether the command has left work behind, and whether that is getting on.
func (m *Machine) Surveyed(now clock.Instant, unfinished, busy bool) {
	switch {
	case m.state != Lingering:
	case busy && now < m.workEnds:
		m.lingerEnds = min(now.Add(m.config.Linger(*m.exit)), m.workEnds)
	case unfinished:
		m.ending = unfinishedWork
		fallthrough
	default:
		m.stop(m.config.Grace)
	}
}

// Empty says that the kernel has no process of the term left, or that those left have been detached.
func (m *Machine) Empty() {
	if m.state == Lingering && m.wind.phase == inHook {
		m.ending = m.endedByHook()
	}
	m.tree = empty
	if m.hookAt == hookLeftovers {
		m.endHook()
	} else if m.warm == daemonised && m.state < Running {
		m.judgeExit(*m.exit, false, false)
		m.stop(m.config.Grace)
	}
}

// GuardDied says that the guard is dead, and that its tree has been killed and is gone.
func (m *Machine) GuardDied() {
	if m.state == StandingBy && m.idle() || m.state >= Over {
		return
	}
	m.tried = true // The guard may have forked the command and died before reporting that.
	wasOccupied := m.tree == occupied
	if wasOccupied && m.jobIsUp {
		m.exit = &Exit{Status: signals.ExitStatus(syscall.SIGKILL), Signalled: true}
	}
	m.tree = empty
	m.Overdue()
	m.End(leaseLost) // Overdue does nothing for a warm standby, which holds no Lease.
	m.jobIsUp = false
	if m.hookAt == hookLeftovers {
		m.endHook()
	}
	m.hookEnded(Hook{})
	if wasOccupied {
		m.cutShort()
	}
}

// Unkillable says that the kernel refuses SIGKILL for part of the tree. The term
// waits for it, with the Lease held, unless it has a way to end it after all.
func (m *Machine) Unkillable() {
	if m.config.Init && m.state > StandingBy && m.state < Over {
		m.End(leaseLost)
		m.enter(Deserted)
		m.timers = noTimers
	}
}

// From outside.

// End stops the job, unless it is being stopped already.
func (m *Machine) End(why lease.Outcome) { m.endWithin(why, m.config.Grace) }

func (m *Machine) endWithin(why lease.Outcome, grace time.Duration) {
	switch m.state {
	case StandingBy:
		if m.idle() {
			m.finish()
			return
		}
		m.ending = why
	case Preparing, Running, Draining:
		m.ending = why
	case Lingering:
		m.unlessGone = why
	default:
		return
	}
	m.stop(grace)
}

// Kill is End without grace.
func (m *Machine) Kill(why lease.Outcome) {
	m.End(why)
	m.stopTree(0)
}
