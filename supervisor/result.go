package supervisor

import (
	"errors"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/feature/history"
	"leaderexec/lock/lease"
	"leaderexec/signals"
	"leaderexec/supervisor/term"
)

// The exit statuses that leaderexec itself uses.
const (
	// ExitEnded means that leaderexec ended the job, for example because the Lease was lost.
	ExitEnded     = lease.ExitInterrupted
	ExitMaxRun    = 124
	ExitFailure   = 125
	ExitCannotRun = 126
	ExitNotFound  = 127
)

// Reasons lists every reason for which a process can end its own term.
var Reasons = []lease.Reason{
	lease.Exited, lease.Signalled, lease.OutOfTime, lease.Lost,
	lease.Preempted, lease.StepDown, lease.Unhealthy, lease.HookFailed,
}

// A Result says how one attempt went.
type Result struct {
	// Reason is why the term ended. It is empty if there was no term, unless a warm job has ended.
	Reason lease.Reason
	// Err is why the candidate gave up. If it is nil, Exit is the status to exit with.
	Err  error
	Exit int
	// Run is the job's result, as it is recorded on the Lease.
	Run lease.RunResult
	// Faulty is set if the term failed, as opposed to being ended from outside.
	Faulty bool
	// Cause is that of the [lease.Outcome].
	Cause string
	// StoppedBy is the signal that asked leaderexec itself to stop, or 0.
	StoppedBy syscall.Signal
	// MustExit is set if this process is PID 1 and could not kill its job. It must then exit
	// immediately, because only that ends the job.
	MustExit bool
	// Lasted is the length of the term.
	Lasted time.Duration

	// Acquired is the Lease as the term acquired it, and LastSeen is its last known state.
	Acquired, LastSeen lease.Record
	// Unreleased is set if the release failed.
	Unreleased *UnfinishedRelease
}

// Outcome returns the part of the Result that is recorded on the Lease.
func (r Result) Outcome() lease.Outcome {
	return lease.Outcome{Reason: r.Reason, Result: r.Run, Exit: r.Exit, Faulty: r.Faulty, Cause: r.Cause}
}

// Explain returns why the term ended, as a clause.
func (r Result) Explain() string {
	return history.Term{Reason: r.Reason, Exit: r.Exit, Cause: r.Cause}.Explain()
}

// IsFinal reports whether the process must make no further attempt.
func (r Result) IsFinal() bool { return r.StoppedBy != 0 || r.MustExit }

// RanToCompletion reports whether the job succeeded or failed, as opposed to being interrupted or
// never started.
func (r Result) RanToCompletion() bool { return r.Run == lease.Succeeded || r.Run == lease.Failed }

// An UnfinishedRelease describes an attempt whose job is gone, but whose Leases may still be held.
type UnfinishedRelease struct {
	// Candidate is the ID of the attempt's election.
	Candidate string
	Outcome   lease.Outcome
	Leases    []string
	// Acquired is as in the Result. It is zero after a restart.
	Acquired lease.Record
	// HeldUntil is about when the Leases expire for everyone. It is set only for a term with
	// --ride-out, whose Leases take long to expire.
	HeldUntil clock.Instant
}

// A StopError reports that a signal interrupted work between attempts.
type StopError struct{ Signal syscall.Signal }

func (e StopError) Error() string { return "got " + signals.Name(e.Signal) }

// StoppedBy returns the signal of the [StopError] in err, or 0 if there is none.
func StoppedBy(err error) syscall.Signal {
	stop, _ := errors.AsType[StopError](err)
	return stop.Signal
}

// ResultOf returns the Result for an error that ends leaderexec outside an attempt.
func ResultOf(err error) Result {
	if sig := StoppedBy(err); sig != 0 {
		return Result{Exit: signals.ExitStatus(sig), StoppedBy: sig}
	}
	return Result{Err: err}
}

// outcomeFor returns the outcome, including the exit status, of a term that a feature ends.
func outcomeFor(reason lease.Reason) lease.Outcome {
	switch reason {
	case lease.OutOfTime:
		return lease.Outcome{Reason: reason, Result: lease.Failed, Exit: ExitMaxRun, Faulty: true}
	case lease.Lost, lease.Unhealthy, lease.HookFailed:
		return lease.Outcome{Reason: reason, Result: lease.Interrupted, Exit: ExitEnded, Faulty: true}
	case lease.Preempted, lease.StepDown:
		return lease.Outcome{Reason: reason, Result: lease.Interrupted, Exit: ExitEnded}
	default:
		return lease.Outcome{Reason: reason, Result: lease.Interrupted, Exit: term.CommandsStatus}
	}
}

// resultFor is the inverse of [Result.Outcome].
func resultFor(outcome lease.Outcome) Result {
	return Result{
		Reason: outcome.Reason,
		Exit:   outcome.Exit,
		Run:    outcome.Result,
		Faulty: outcome.Faulty,
		Cause:  outcome.Cause,
	}
}
