// Package policy has the small rules that decide when a term ends, and what follows an attempt.
// Each file stands alone:
//
//   - maxrun.go and yield.go end a term. They are the simplest examples of a supervisor.Watcher.
//   - exitstatus.go corrects the exit status of an interrupted run.
//   - slotname.go refuses a dangerous Lease name before the first attempt.
//   - hold.go and rejoin.go decide what happens after an attempt.
//
// The loop that calls the last three is in internal/wiring/loop.go.
package policy

import (
	"time"

	"leaderexec/lock/edit"
)

// An Editor changes a Lease between attempts. A supervisor.Supervisor is one.
type Editor interface {
	Edit(name string, timeout time.Duration, change edit.Edit) (edit.Result, error)
}
