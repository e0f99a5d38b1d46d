package term

// warmState is how far a warm job has come on its way to being activated.
type warmState uint8

const (
	unstarted warmState = iota
	waiting
	// daemonised: it waits, though its command has exited 0, since what that left may linger for ever.
	daemonised
	// answered: it has been activated, or its pipe has been closed.
	answered
)

// keepWarm starts the job. Once that has begun to end, it closes LEADER_FD and leaves the queue.
func (m *Machine) keepWarm() {
	if m.warm == unstarted && m.state <= Preparing {
		m.warm = waiting
		m.startJob()
	}
	if m.state <= Running || m.state >= Over || m.warm == answered {
		return
	}
	// This follows the signal, so that a job which ignores what it reads is stopped first.
	m.warm = answered
	m.do(Action{Kind: ClosePipe})
	if m.lease == unheld {
		m.lease = declined
		m.do(Action{Kind: Release}) // The job has done no work, so no rival need wait for its end.
	}
}

func (m *Machine) activate() {
	m.enter(Running)
	m.do(Action{Kind: Activate})
	if m.warm == daemonised {
		m.judgeExit(*m.exit, false, true)
		m.enter(Lingering)
	}
	m.warm = answered
}

// Activated says that the guard has written the job's line. Past the deadline it does not, and reports Overdue.
func (m *Machine) Activated() { m.tried = true }
