package term

import (
	"slices"
	"syscall"

	"leaderexec/lock/lease"
	"leaderexec/signals"
)

// CommandsStatus is a placeholder for lease.Outcome.Exit. [Machine.Ending] replaces it with the
// command's exit status.
const CommandsStatus = -1

// The endings that the Machine chooses itself. Others are given to End, Kill and Yield.
var (
	// signalled ends a term in which leaderexec was asked to stop.
	signalled = lease.Outcome{Reason: lease.Signalled, Result: lease.Interrupted, Exit: CommandsStatus}
	// leaseLost ends a term whose job can no longer be protected by the Lease.
	leaseLost = lease.Outcome{Reason: lease.Lost, Result: lease.Interrupted, Exit: lease.ExitInterrupted, Faulty: true}
	// unfinishedWork ends a term whose command exited 0, but left work that had to be stopped.
	unfinishedWork = lease.Outcome{
		Reason: lease.Exited,
		Result: lease.Failed,
		Exit:   lease.ExitInterrupted,
		Faulty: true,
	}
	// gaveUp stops the warm job of a candidate that has given up waiting. It is never reported,
	// since the election has the real reason.
	gaveUp = lease.Outcome{Reason: "gave-up"}
)

// endingFacts are the facts that determine the term's outcome.
type endingFacts struct {
	// ending is why the term ends. It has no Reason until that is known.
	ending lease.Outcome
	// endingIfLeftovers replaces the ending of a command that exited by itself, if its leftovers
	// then have to be stopped.
	endingIfLeftovers lease.Outcome
	// exit is nil until the command has ended.
	exit *Exit
	// signalStatuses holds 128+N for each signal N that leaderexec received while the command ran.
	signalStatuses []int
	// mayHaveRun is set once anything may have been started or activated under the Lease.
	mayHaveRun bool
}

// recordSignal remembers a signal for the command, so that dying of it does not count as a failure.
func (f *endingFacts) recordSignal(sig syscall.Signal) {
	status := signals.ExitStatus(sig)
	if !slices.Contains(f.signalStatuses, status) {
		f.signalStatuses = append(f.signalStatuses, status)
	}
}

// chooseEnding sets the ending when the command has exited. onRequest is set if the command had
// been passed a request to stop, and lingers if its leftovers get time to finish.
func (f *endingFacts) chooseEnding(exit Exit, onRequest, lingers bool) {
	if exit.Asked && f.ending.Reason != "" {
		return // The command was stopped for a known reason, which stands.
	}
	switch {
	case onRequest:
		f.ending = signalled
	case exit.Asked:
		// The command was killed at the deadline, and its exit was reported before the deadline was.
		f.ending = leaseLost
	default:
		// The command ended by itself, even if it was about to be stopped.
		if lingers {
			f.endingIfLeftovers = f.ending
		}
		f.recordOwnExit(exit)
	}
}

// recordOwnExit sets the ending for a command that exited without being stopped.
func (f *endingFacts) recordOwnExit(exit Exit) {
	f.ending = lease.Outcome{Reason: lease.Exited, Exit: exit.Status}
	switch {
	case exit.Status == 0:
		f.ending.Result = lease.Succeeded
	case slices.Contains(f.signalStatuses, exit.Status):
		f.ending.Result = lease.Interrupted
	default:
		f.ending.Result = lease.Failed
		f.ending.Faulty = true
	}
}

// LeftWorkUnfinished reports whether the command exited 0, but left work that is being stopped.
func (m *Machine) LeftWorkUnfinished() bool { return m.ending == unfinishedWork && m.exit.Status == 0 }

// CommandsExit returns how the command ended. It is zero until then.
func (m *Machine) CommandsExit() Exit {
	if m.exit == nil {
		return Exit{}
	}
	return *m.exit
}

// Ending returns the term's outcome, which is final from the state Finishing on. If there was no
// term, the outcome has no Reason, unless a warm job has ended.
func (m *Machine) Ending() lease.Outcome {
	if m.ending == gaveUp {
		return lease.Outcome{Result: lease.NotRun}
	}
	outcome := m.ending
	if outcome.Reason == "" || outcome.Exit == CommandsStatus {
		outcome.Exit = m.commandsStatus()
	}
	if m.state == Deserted && outcome.Exit == 0 {
		outcome.Exit = lease.ExitInterrupted
	}
	failedToStart := m.exit != nil && m.exit.Unstarted
	if !m.mayHaveRun || failedToStart {
		outcome.Result = lease.NotRun
	}
	return outcome
}

// commandsStatus returns the command's exit status, or a substitute if the command has not exited.
func (m *Machine) commandsStatus() int {
	switch {
	case m.exit != nil:
		return m.exit.Status
	case m.jobIsUp:
		// The state is Deserted: this process is about to exit, which kills the job.
		return signals.ExitStatus(syscall.SIGKILL)
	case m.requestSignal != 0:
		return signals.ExitStatus(m.requestSignal)
	default:
		return 0
	}
}
