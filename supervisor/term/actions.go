package term

import (
	"syscall"
	"time"

	"leaderexec/internal/clock"
)

// An Action is work for the driver, which must do actions in order. Kind says which of the other
// fields are set.
type Action struct {
	Kind ActionKind

	StopAt, KillAt clock.Instant
	// Counted is the serial number of the deadlines, which the guard acknowledges.
	Counted uint64

	Signal syscall.Signal
	Grace  time.Duration
	// Step is an index into the steps before or after the job.
	Step  int
	Hook  Hook
	State State
}

// An ActionKind says what the driver must do.
type ActionKind uint8

// The kinds of Action. Those up to Detach are orders for the guard.
const (
	// SetDeadlines passes on StopAt, KillAt and Counted.
	SetDeadlines ActionKind = iota
	// StartJob starts the command.
	StartJob
	// StartHook starts the hook that was requested with [Machine.RunHook].
	StartHook
	// Activate writes the line that tells a warm job that it leads.
	Activate
	// ClosePipe closes a warm job's pipe without activating the job.
	ClosePipe
	// Forward sends Signal to the command.
	Forward
	// AskToStop is like Forward, but if Signal is the stop signal, the command gets it only once.
	AskToStop
	// StopTree sends the stop signal, and kills the tree after Grace.
	StopTree
	// SignalEveryone sends the stop signal to every process that has not had it.
	SignalEveryone
	// Survey asks whether the leftovers are still working. Answer with [Machine.Surveyed].
	Survey
	// StopStraySleeps starts killing each leftover "sleep" that nothing waits for.
	StopStraySleeps
	// Detach makes the guard exit and leave the leftovers running.
	Detach

	// RunBefore starts Step of the steps before the job. Answer with [Machine.StepEnded].
	RunBefore
	// RunAfter starts Step of the steps after the job. Answer with [Machine.StepEnded].
	RunAfter
	// EndHook returns Hook to the step that called [Machine.RunHook].
	EndHook
	// StartStoppingHook starts --on-stopping. Answer with [Machine.StoppingHookEnded].
	StartStoppingHook
	// KillStoppingHook kills --on-stopping.
	KillStoppingHook

	// Release tells the election to release the Lease, or to stop waiting for it.
	Release

	// The remaining kinds only inform the driver.

	// Entered reports the move to State.
	Entered
	// WindingDown reports that a wind-down has begun.
	WindingDown
	// LostLease reports that the term is lost.
	LostLease
	// DroppedSignal reports that Signal arrived in State, with no command to pass it to.
	DroppedSignal
	// KillAfterPassed reports that the job did not stop within Config.KillAfter.
	KillAfterPassed
)
