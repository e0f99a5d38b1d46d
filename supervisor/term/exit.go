package term

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// An Exit describes how the command or a hook ended.
type Exit struct {
	// Status is the one that a shell would report, even for a program that could not be started.
	Status int
	// Signalled is set if a signal ended the process.
	Signalled bool
	// Asked is set if the guard had begun to stop the process.
	Asked bool
	// Unstarted is set if the program could not be started at all.
	Unstarted bool
}

// Exited handles the end of the command. Its descendants may still be running.
func (m *Machine) Exited(now clock.Instant, exit Exit) {
	if !m.config.Warm {
		m.mayHaveRun = true
	}
	if m.state >= Over {
		return
	}
	m.jobIsUp = false
	m.exit = &exit
	if m.windDown.phase == inStoppingHook {
		m.End(m.windDownOutcome())
		return
	}

	// During the stop delay, the request to stop has not been passed to the command yet.
	onRequest := m.requestSignal != 0 && m.windDown.phase != inStopDelay
	var lingerFor time.Duration
	if !exit.Asked && !onRequest {
		lingerFor = m.config.Linger(exit)
	}

	// Only a warm job's command can exit before the state Running.
	beforeActivation := m.state < Running
	lingersForever := now.Add(lingerFor) == clock.Never
	if beforeActivation && exit.Status == 0 && lingersForever {
		m.warm = warmDaemonised
		return
	}

	m.chooseEnding(exit, onRequest, lingerFor > 0)
	switch {
	case m.state == Stopping:
		// The command has had the stop signal. Now the rest of the job gets it.
		m.stopTree(m.stopGrace)
	case lingerFor > 0:
		m.beginLingering(now, lingerFor)
	case onRequest:
		// The request may have ended only a shell, whose child is the real program and needs the
		// longer grace.
		m.stop(m.config.YieldGrace)
	default:
		m.stop(m.config.Grace)
	}
}

// beginLingering gives the leftovers time to finish.
func (m *Machine) beginLingering(now clock.Instant, length time.Duration) {
	succeeded := m.exit.Status == 0
	if succeeded && m.config.FinishWork > 0 {
		m.workEnds = now.Add(m.config.FinishWork)
	}
	m.lingerEnds = now.Add(length)
	m.enter(Lingering)
	switch {
	case succeeded && m.config.Detach:
		// If the stop deadline has passed, the guard refuses and stops the tree instead.
		m.emit(Action{Kind: Detach})
	case m.config.StopStraySleeps:
		m.emit(Action{Kind: StopStraySleeps})
	}
}

// leftoversMayBeWork reports whether the command succeeded, and its leftovers may be finishing its
// work. See Config.FinishWork.
func (m *Machine) leftoversMayBeWork() bool { return m.workEnds != 0 }

// timeOutLingering stops the leftovers. If they may be doing the command's work, it asks first.
func (m *Machine) timeOutLingering() {
	if !m.leftoversMayBeWork() {
		m.stop(m.config.Grace)
		return
	}
	m.lingerEnds = clock.Never
	m.emit(Action{Kind: Survey})
}

// Surveyed handles the answer to Survey. unfinished is set if stopping the leftovers would lose
// work, and busy if that work is making progress.
func (m *Machine) Surveyed(now clock.Instant, unfinished, busy bool) {
	if m.state != Lingering {
		return
	}
	if busy && now < m.workEnds {
		nextSurvey := now.Add(m.config.Linger(*m.exit))
		m.lingerEnds = min(nextSurvey, m.workEnds)
		return
	}
	if unfinished {
		m.ending = unfinishedWork
	}
	m.stop(m.config.Grace)
}

// Leftovers handles the guard's report that it had to stop processes that outlived the command.
// The job was therefore interrupted, and the reason for stopping it replaces the command's exit.
func (m *Machine) Leftovers() {
	if m.state != Stopping || m.endingIfLeftovers.Reason == "" {
		return
	}
	m.ending = m.endingIfLeftovers
	if m.leftoversMayBeWork() && m.ending.Exit == CommandsStatus {
		// The command's status 0 would claim that the work was done.
		m.ending.Exit = lease.ExitInterrupted
	}
}
