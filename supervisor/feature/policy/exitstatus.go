package policy

import (
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// FailIfInterrupted is a supervisor.AfterStep for a job that runs for a key or a period. A command
// that exits 0 when it is stopped must not look like a success to the caller.
func FailIfInterrupted(_ *supervisor.Term, result *supervisor.Result) {
	if result.Run != lease.Succeeded && result.Exit == 0 {
		result.Exit = supervisor.ExitEnded
	}
}
