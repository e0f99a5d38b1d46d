package term

import "time"

// Config holds the settings of a term. They do not change while it runs.
type Config struct {
	// Before and After are the numbers of steps that run before and after the job.
	Before, After int

	// Grace is the time from the stop signal to SIGKILL.
	Grace time.Duration
	// YieldGrace is the time from a yield to SIGKILL.
	YieldGrace time.Duration
	// KillAfter is the time from a request to stop, such as SIGTERM, to SIGKILL.
	KillAfter time.Duration

	// StoppingHook is set if a hook runs before a planned stop. See winddown.go.
	StoppingHook bool
	// StopDelay is the time between that hook and the signal of a planned stop.
	StopDelay time.Duration

	// Linger returns how long the leftovers of a command may keep running after it has exited.
	Linger func(Exit) time.Duration
	// FinishWork, if set, extends lingering after status 0 while the leftovers are busy. It is the
	// longest time that they get, counted from the command's exit.
	FinishWork time.Duration
	// StopStraySleeps kills a leftover "sleep" that nothing waits for, so that it does not prolong
	// lingering.
	StopStraySleeps bool
	// Detach leaves the leftovers running, unprotected by the Lease, if the command exits 0 by itself.
	Detach bool

	// Init is set if leaderexec is PID 1. Its exit then kills even another user's processes.
	Init bool
	// Warm starts the job immediately, and activates it when an ordinary job would be started.
	Warm bool
}
