// Package supervisor takes one term from start to end: it stands by, runs the
// job while leading, and releases the Lease once the job is gone.
//
// A feature may delay a term, annotate it, end it or watch it, through the
// lists of a [Plan]. Only the rules in package term signal the job and release.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/signals"
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/guard/protocol"
)

// Exit statuses of leaderexec's own.
const (
	ExitEnded     = lease.ExitInterrupted
	ExitMaxRun    = 124
	ExitFailure   = 125
	ExitCannotRun = 126
	ExitNotFound  = 127
)

// A Program is something to run. Args includes its name.
type Program struct {
	Path string
	Args []string
	// Env is added to a hook's environment.
	Env []string
	// Script, if set, is the file that a shell is to run first.
	Script string
	// Dir, if set, is where the job starts.
	Dir string
	// CronLine is set for a shell that runs a crontab's line, which has no terminal and was not written to pass signals on.
	CronLine bool
}

// pathNow is the Script if that has gone, so that the start fails as it would without the shell.
func (p Program) pathNow() string {
	if p.Script != "" {
		if _, err := os.Stat(p.Script); errors.Is(err, syscall.ENOENT) {
			return p.Script
		}
	}
	return p.Path
}

// CannotRun gives the exit status and the message for a failed exec.
func (p Program) CannotRun(err error) (int, error) {
	status := ExitCannotRun
	if errors.Is(err, syscall.ENOENT) {
		status = ExitNotFound
		if _, err := os.Stat(p.pathNow()); errors.Is(err, syscall.ENOENT) {
			return status, fmt.Errorf("cannot run %q: the file is missing; put it there, or correct the path", p.pathNow())
		}
	}
	return status, fmt.Errorf("cannot run %q: %w; %s", p.Args[0], err, execRemedy(err))
}

func execRemedy(err error) string {
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ENOENT:
		return "check the interpreter on its first line, and that its lines do not end in CRLF"
	case syscall.EAGAIN:
		return "the limit on processes is reached; raise ulimit -u, TasksMax or the pod's PID limit"
	case syscall.ENOMEM:
		return "free some memory"
	case syscall.EMFILE, syscall.ENFILE:
		return "raise the limit on open files"
	case syscall.E2BIG:
		return "shorten its arguments or the environment"
	case syscall.ETXTBSY:
		return "wait until it has been written"
	case syscall.EACCES, syscall.EPERM:
		return "check its interpreter's mode, a noexec mount, and the host's security policy"
	}
	return "check that it is a program for this machine"
}

// A Plan is everything that stays the same from term to term.
type Plan struct {
	Store lease.Store
	// Election gets its ID and Seed anew for each try. Its Hooks end with the Recorders, which edits need too.
	Election  election.Config
	Recorders election.Feature
	// Peers is set to ride out outages.
	Peers lock.Asker
	Job   Program
	Warm  *Warm // Nil unless the job starts before its term.
	// Env is what the job and hooks inherit; Variables add to it for each term.
	Env       []string
	Variables []func(election.Holding) []string
	// Streams, if set, replaces this process's own for each try, until done is called.
	Streams func() (streams guard.Streams, done func(), err error)
	// PrepareGuard adds to the guard's orders for each try.
	PrepareGuard []func(candidate string, setup *protocol.Setup)

	Signals    *signals.Subscription
	StopSignal syscall.Signal
	// Grace is the time until SIGKILL when leaderexec stops the job; YieldGrace, when it does so for a yield.
	Grace, YieldGrace time.Duration
	// OnStopping, if set, and then StopDelay come before the signal of a request to stop or a yield.
	OnStopping func(context.Context, *Term)
	StopDelay  time.Duration
	// KillAfter follows a forwarded request to stop, unless it is Forever.
	KillAfter time.Duration
	// Linger is how long what COMMAND leaves behind may go on. If it is nil, that
	// depends on how COMMAND ended, and stopping what is left is an error.
	Linger *time.Duration
	// Detach leaves it running after status 0. CanDetach is set if the other flags would allow that.
	Detach, CanDetach bool

	// Before runs in order, ahead of the job. A Reason ends the term.
	Before []func(*Term) lease.Reason
	// During runs concurrently from the start of the term.
	During []Watcher
	// After runs in order once the job is gone, and before the release if the Lease is still held.
	After     []func(*Term, *Result)
	Observers Observers
	// Unready says why a candidate whose job does not serve should count as not ready, if it should.
	Unready func(election.View) string
	// Place, if set, says where in the queue the candidate stands.
	Place func() string

	Log zerolog.Logger
	// warned keeps these warnings to one each, however many terms there are.
	warned struct{ duration, polling, dropped, stripped, takeover, unshared bool }
	// unready is the last answer of Unready.
	unready string
	// leftover is the candidate of the last Leftover.
	leftover string
	campaign atomic.Pointer[lock.Campaign]
	group    atomic.Pointer[guard.GroupListener]
}

// A Watcher returns why the term must end, or nothing once the context is done.
type Watcher func(context.Context, *Term) lease.Reason

// Forever is a duration that never ends.
const Forever time.Duration = 1<<63 - 1

// Reasons lists every Reason.
var Reasons = []lease.Reason{lease.Exited, lease.Signalled, lease.OutOfTime, lease.Lost, lease.Preempted, lease.StepDown, lease.Unhealthy, lease.HookFailed}

// A Result is how one try went.
type Result struct {
	// Reason is empty if there was no term, unless a warm job has ended.
	Reason lease.Reason
	// Err is why the candidate gave up. If it is nil, Exit is the status to leave with.
	Err  error
	Exit int
	// Run is what the Lease is told about the job.
	Run lease.RunResult
	// Faulty is set if the term failed, as opposed to being ended from outside.
	Faulty bool
	// DismissedBy is the signal that asked leaderexec itself to finish, if any.
	DismissedBy syscall.Signal
	Lasted      time.Duration

	// Began and Last are the Lease as the term acquired it, and as it was last seen.
	Began, Last lease.Record
	// Unreleased is set if the release failed.
	Unreleased *Leftover
	// deserted is set if the job is alive, and only this process's exit will end it.
	deserted bool
}

// A Leftover is a try whose job is gone, and whose Leases may still be held.
type Leftover struct {
	Candidate string
	Outcome   lease.Outcome
	Leases    []string
	// Until is set if others would have to wait that long for a term that rode out outages.
	Until clock.Instant
}

// LeftHeld has a Leftover released once the server is back.
func (p *Plan) LeftHeld(left Leftover) {
	p.leftover = left.Candidate
	p.Observers.Publish(Event{Kind: LeftHeld, Leftover: left})
}

// MustExit reports whether this process is PID 1 and could not kill its job, so
// that it has to exit at once.
func (r Result) MustExit() bool { return r.deserted }

// Outcome is what the Lease is told.
func (r Result) Outcome() lease.Outcome {
	return lease.Outcome{Reason: r.Reason, Result: r.Run, Exit: r.Exit, Faulty: r.Faulty}
}

// An Attempt is one whole try, with the Plan's features and, ahead of them, the given ones.
type Attempt func(first ...election.Feature) Result
