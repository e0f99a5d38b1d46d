package term

// A warm job starts while the candidate is standing by, so that it can load. It waits on the pipe
// LEADER_FD, where it reads either a line, which activates it, or the end of the file.

// warmState is the progress of a warm job towards its activation.
type warmState uint8

const (
	warmNotStarted warmState = iota
	warmWaiting
	// warmDaemonised means that the command has exited 0, but the job is still waiting, because its
	// leftovers may linger without limit.
	warmDaemonised
	// warmAnswered means that the job has been activated, or its pipe has been closed.
	warmAnswered
)

// keepWarm starts the warm job. If the job begins to end before it is activated, keepWarm closes
// its pipe and withdraws the candidate from the election.
func (m *Machine) keepWarm() {
	if m.warm == warmNotStarted && m.state <= Preparing {
		m.warm = warmWaiting
		m.startJob()
	}
	jobIsEnding := m.state > Running && m.state < Over
	if !jobIsEnding || m.warm == warmAnswered {
		return
	}
	// The order to signal the job has already been emitted. It comes first so that a job that
	// ignores what it reads is stopped before the closing pipe wakes it.
	m.warm = warmAnswered
	m.emit(Action{Kind: ClosePipe})
	if m.lease == notAcquired {
		// The job has done no work, so no rival needs to wait for it to end.
		m.lease = declined
		m.emit(Action{Kind: Release})
	}
}

// awaitsWarmStart reports whether the Lease was acquired before the guard reported the warm job's
// start. The steps and the activation wait for that report.
func (m *Machine) awaitsWarmStart() bool {
	return m.state == Preparing && m.jobIsUp && m.tree == empty
}

// daemonAwaitsActivation reports whether a warm job is still waiting, though its command has exited.
func (m *Machine) daemonAwaitsActivation() bool {
	return m.warm == warmDaemonised && m.state < Running
}

func (m *Machine) activate() {
	m.enter(Running)
	m.emit(Action{Kind: Activate})
	if m.warm == warmDaemonised {
		// The command has already exited, so the term consists of lingering.
		m.endingIfLeftovers = m.ending
		m.recordOwnExit(*m.exit)
		m.enter(Lingering)
	}
	m.warm = warmAnswered
}

// Activated handles the guard's report that it has activated the warm job. After the stop deadline
// the guard reports Overdue instead.
func (m *Machine) Activated() { m.mayHaveRun = true }
