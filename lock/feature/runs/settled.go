package runs

import (
	"fmt"
	"time"

	"leaderexec/lock/lease"
)

// Rerun is the value of --rerun-if. It says which results leave a key or period open for the next
// candidate.
type Rerun string

// The values of Rerun.
const (
	// RerunFailed repeats a run that failed or was interrupted.
	RerunFailed Rerun = "failed"
	// RerunInterrupted repeats only a run that was interrupted.
	RerunInterrupted Rerun = "interrupted"
	// RerunNever starts each run at most once.
	RerunNever Rerun = "never"
	// RerunLater is the default for keys. It is like RerunFailed, except that the candidates that
	// were waiting when the run failed give up.
	RerunLater Rerun = ""
)

// settles reports whether a run must not be repeated.
func (r Rerun) settles(run Run) bool {
	switch run.Result {
	case lease.NotRun, lease.Started:
		return false
	case lease.Succeeded:
		return true
	case lease.Interrupted:
		return r == RerunNever
	default: // Failed, or a result from a newer release.
		repeatsFailures := r == RerunFailed || r == RerunLater
		return !repeatsFailures || run.Deaths >= maxDeaths
	}
}

// A SettledError ends an Election whose key or period has succeeded, or has failed permanently.
type SettledError struct{ Run Run }

func (e SettledError) Error() string {
	run := e.Run
	if run.At == 0 && run.Result == lease.Succeeded {
		return fmt.Sprintf("%q is settled: succeeded before the keys that status lists", run.Key)
	}
	at := time.Unix(run.At, 0).UTC().Format(time.RFC3339)
	text := fmt.Sprintf("%q is settled: %s at %s", run.Key, run.Result, at)
	switch {
	case run.runnersKeptDying():
		text += fmt.Sprintf(", because its runner has died %d times; check whether the run exhausts the host's memory",
			run.Deaths)
	case run.retriesEndedEarly():
		text += ", and a pause or a newer tick has ended its retries"
	}
	return text
}

// NeedsLogging reports whether no runner can have logged the failure as an error, so that the caller should.
func (e SettledError) NeedsLogging() bool {
	return e.Run.runnersKeptDying() || e.Run.retriesEndedEarly()
}

func (r Run) runnersKeptDying() bool { return r.Result == lease.Failed && r.Deaths >= maxDeaths }

// Exit returns the status with which the candidate should exit.
func (e SettledError) Exit() int { return ExitStatus(e.Run.Result, e.Run.Exit) }

// ExitStatus converts a stored result and status to one that a process can exit with. It is 0 only
// for a success, whatever was stored.
func ExitStatus(result lease.RunResult, stored int) int {
	if result == lease.Succeeded {
		return 0
	}
	if stored < 1 || stored > 255 {
		return lease.ExitInterrupted
	}
	return stored
}
