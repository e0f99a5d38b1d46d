// Package supervisor takes one term from start to end: it stands by, runs the
// job while leading, and releases the Lease once the job is gone.
//
// A feature may delay a term, annotate it, end it or watch it, through the
// lists of a [Plan]. Only this package's core signals the job and releases.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/lock"
	"leaderexec/signals"
	"leaderexec/supervisor/guard"
)

// Exit statuses of leaderexec's own.
const (
	ExitEnded     = lock.ExitInterrupted
	ExitMaxRun    = 124
	ExitFailure   = 125
	ExitCannotRun = 126
	ExitNotFound  = 127
)

// A Program is something to run. Args includes its name.
type Program struct {
	Path string
	Args []string
}

// CannotRun gives the exit status and the message for a failed exec.
func (p Program) CannotRun(err error) (int, error) {
	if errors.Is(err, syscall.ENOENT) {
		return ExitNotFound, fmt.Errorf("cannot run %q: %w; check the interpreter on its first line, and that its lines do not end in CRLF", p.Args[0], err)
	}
	return ExitCannotRun, fmt.Errorf("cannot run %q: %w; check that it is a program for this machine", p.Args[0], err)
}

// A Plan is everything that stays the same from term to term.
type Plan struct {
	Store lock.Store
	// Election gets its ID and Seed anew for each try.
	Election lock.Config
	Job      Program
	// Env is what the job and hooks inherit; Variables add to it for each term.
	Env       []string
	Variables []func(lock.Holding) []string
	// Will returns the command that releases for a candidate whose supervisor died.
	Will func(candidate string) guard.Command

	Signals    *signals.Subscription
	StopSignal syscall.Signal
	Grace      time.Duration
	// KillAfter follows a forwarded TERM or INT, unless it is Forever.
	KillAfter time.Duration

	// Before runs in order, ahead of the job. A Reason ends the term.
	Before []func(*Term) Reason
	// During runs concurrently from the start of the term. Each returns why the
	// term must end, or nothing once the context is done.
	During []func(context.Context, *Term) Reason
	// After runs in order once the job is gone, and before the release if the Lease is still held.
	After     []func(*Term, *Result)
	Observers Observers

	Log zerolog.Logger
	// warned keeps these warnings to one each, however many terms there are.
	warned struct{ duration, polling bool }
}

// Forever is a duration that never ends.
const Forever time.Duration = 1<<63 - 1

// A Reason is why a term ended.
type Reason string

// The reasons, as hooks and metrics name them.
const (
	Exited     Reason = "exited"
	Signalled  Reason = "signal"
	OutOfTime  Reason = "max-run"
	Lost       Reason = "lost"
	Preempted         = Reason(lock.Preempted)
	StepDown          = Reason(lock.StepDown)
	Unhealthy  Reason = "unhealthy"
	HookFailed Reason = "hook-failed"
)

// Reasons lists every Reason.
var Reasons = []Reason{Exited, Signalled, OutOfTime, Lost, Preempted, StepDown, Unhealthy, HookFailed}

// A Result is how one try went.
type Result struct {
	// Reason is empty if there was no term.
	Reason Reason
	// Err is why the candidate gave up. If it is nil, Exit is the status to leave with.
	Err  error
	Exit int
	// Run is what the Lease is told about the job.
	Run lock.Result
	// Faulty is set if the term failed, as opposed to being ended from outside.
	Faulty bool
	// DismissedBy is the signal that asked leaderexec itself to finish, if any.
	DismissedBy syscall.Signal
	Lasted      time.Duration
}

func (r Result) outcome() lock.Outcome {
	return lock.Outcome{Result: r.Run, Exit: r.Exit, Faulty: r.Faulty}
}

// An Attempt is one whole try, under the Plan's policies and, ahead of them, the given ones.
type Attempt func(first ...lock.Policy) Result
