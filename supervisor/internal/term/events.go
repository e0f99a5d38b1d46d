package term

import (
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/signals"
)

// From the election.

// LeaseChanged passes on the election's status.
func (m *Machine) LeaseChanged(phase lock.Phase, stopAt, killAt clock.Instant) {
	switch {
	case m.state >= Over, phase == lock.Waiting, m.state > StandingBy && !m.Began():
	case phase > lock.Lost && m.state == StandingBy:
		m.End(gaveUp)
	case phase <= lock.Lost:
		m.stopAt = stopAt
		m.do(Action{Kind: SetDeadlines, StopAt: stopAt, KillAt: killAt})
		if m.state == StandingBy {
			m.lease = held
			m.enter(Preparing)
		}
		if phase == lock.Lost {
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
	if m.End(leaseLost); m.state == Finishing {
		m.stopTree(m.config.Grace)
	}
}

// Started says that the job's command, or a hook, is running.
func (m *Machine) Started() {
	m.tree, m.tried = occupied, m.tried || !m.config.Warm || m.hookAt != noHook
}

// TooLate says that the guard has refused to start it, because of the deadline.
func (m *Machine) TooLate() {
	if m.Overdue(); m.hookAt != noHook {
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
}

// Exited says that the job's command has ended. Its descendants may live on.
func (m *Machine) Exited(now clock.Instant, exit Exit) {
	if m.tried = m.tried || !m.config.Warm; m.state >= Over {
		return
	}
	m.jobIsUp, m.exit = false, &exit
	var linger time.Duration
	if !exit.Asked && m.dismissedBy == 0 {
		linger = m.config.Linger(exit)
	}
	if m.state < Running && exit.Status == 0 && now.Add(linger) == clock.Never {
		m.warm = daemonised
		return
	}
	m.judgeExit(exit, linger > 0)
	switch {
	case m.state == Stopping:
		m.stopTree(m.config.Grace) // What it has started since has not had the stop signal.
	case linger > 0:
		m.lingerEnds = now.Add(linger)
		m.enter(Lingering)
	default:
		m.stop()
	}
}

// Leftovers says that stopping the tree has found processes that outlived their command.
func (m *Machine) Leftovers() { m.cutShort() }

// Empty says that the kernel has no process of the term left.
func (m *Machine) Empty() {
	if m.tree = empty; m.hookAt == hookLeftovers {
		m.endHook()
	} else if m.warm == daemonised && m.state < Running {
		m.judgeExit(*m.exit, false)
		m.stop()
	}
}

// GuardDied says that the guard is dead, and that its tree has been killed and is gone.
func (m *Machine) GuardDied() {
	if m.state == StandingBy && m.idle() || m.state >= Over {
		return
	}
	m.tried = true // It may have forked without living to say so.
	wasOccupied := m.tree == occupied
	if wasOccupied && m.jobIsUp {
		m.exit = &Exit{Status: signals.ExitStatus(syscall.SIGKILL), Signalled: true}
	}
	m.tree = empty
	m.Overdue()
	m.End(leaseLost) // A warm standby has no Lease to be overdue.
	if m.jobIsUp = false; m.hookAt == hookLeftovers {
		m.endHook()
	}
	if m.hookEnded(Hook{}); wasOccupied {
		m.cutShort()
	}
}

// Unkillable says that the kernel refuses SIGKILL for part of the tree. The term
// waits for it, with the Lease held, unless it has a way to end it after all.
func (m *Machine) Unkillable() {
	if m.config.Init && m.state > StandingBy && m.state < Over {
		m.End(leaseLost)
		m.enter(Deserted)
		m.hookEnds, m.lingerEnds, m.patienceEnds = clock.Never, clock.Never, clock.Never
	}
}

// From outside.

// A Signal is one that this process has received.
type Signal struct {
	Number syscall.Signal
	// Stops is set for a request to stop. EndsStandby is set for those too, and for a few more.
	Stops, EndsStandby bool
	// Forward is unset if the job gets it by another way, or is not meant to.
	Forward bool
}

// Signalled passes on a Signal.
func (m *Machine) Signalled(now clock.Instant, sig Signal) {
	if m.state >= Over {
		return
	}
	dismisses := sig.EndsStandby
	hasJob := m.jobIsUp || m.state == Lingering || m.warm == daemonised
	if hasJob {
		dismisses = sig.Stops
	}
	if m.jobIsUp {
		// Beside a hook the whole tree is stopped, and the job should not get the signal twice.
		if m.passedOn(sig.Number); sig.Forward && (!dismisses || m.state != Preparing) {
			m.do(Action{Kind: Forward, Signal: sig.Number})
		}
	} else if !dismisses {
		m.do(Action{Kind: DroppedSignal, Signal: sig.Number, State: m.state})
	}
	if !dismisses || m.dismissedBy != 0 {
		return
	}
	m.dismissedBy = sig.Number
	if hasJob {
		m.patienceEnds = now.Add(m.config.KillAfter)
	}
	if m.state == Running || m.state == StandingBy && m.jobIsUp {
		m.enter(Draining)
	} else {
		m.End(signalled)
	}
}

// End stops the job, unless it is being stopped already.
func (m *Machine) End(why Ending) {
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
	m.stop()
}

// Kill is End without grace.
func (m *Machine) Kill(why Ending) {
	m.End(why)
	m.stopTree(0)
}
