package term

// warmth is how far a warm job has come on its way to being told.
type warmth uint8

const (
	unstarted warmth = iota
	waiting
	// daemonised: it waits, though its command has exited 0, since what that left may linger for ever.
	daemonised
	// answered: it has been told, or that it never will be.
	answered
)

// keepWarm starts the job, and gives up its place and its hope once it has begun to end.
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
	if m.do(Action{Kind: NeverTell}); m.lease == unheld {
		m.lease = declined
		m.do(Action{Kind: Release}) // Nothing has been told, so no rival need wait for the job's end.
	}
}

func (m *Machine) tell() {
	m.enter(Running)
	if m.do(Action{Kind: Tell}); m.warm == daemonised {
		m.judgeExit(*m.exit, false, true)
		m.enter(Lingering)
	}
	m.warm = answered
}

// Told says that the guard has told the job. Past the deadline it does not, and reports Overdue.
func (m *Machine) Told() { m.tried = true }
