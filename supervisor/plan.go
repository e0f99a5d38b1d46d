package supervisor

import (
	"context"
	"syscall"
	"time"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/output"
)

// Forever is a duration that never ends.
const Forever time.Duration = 1<<63 - 1

// A Plan describes a job: everything that stays the same from one attempt to the next.
// It has no state of its own, and must not be modified once it has been passed to [New].
type Plan struct {
	Election  Election
	Job       Job
	Stopping  StopPolicy
	Leftovers LeftoverPolicy
	Features  Features
}

// Election says how to compete for the Leases.
type Election struct {
	// Config gets a new ID, Seed and Secret for each attempt. Its Features include the Recorders.
	election.Config
	Store lease.Store
	// StoreFlags select the Store in a command that a message suggests. They are quoted for a shell.
	StoreFlags string
	// Recorders are the features that every write of a Lease needs, including edits outside a term.
	Recorders election.Feature
	// Peers asks standbys for their promises. It is nil without --ride-out.
	Peers lock.Asker
}

// Leases returns the names of the Leases that the candidate may acquire.
func (e Election) Leases() []string { return e.Requirement.Names() }

// Job says what to run, and in which environment.
type Job struct {
	// Program is zero if there is no COMMAND, as when a term only makes or ends a hold.
	Program Program
	// Env is the environment that the job and its hooks inherit.
	Env []string
	// Variables add to Env for each term.
	Variables []VariableSource
	// Warm is nil unless the job starts before its term.
	Warm *Warm
	// OpenStreams, if set, supplies the job's stdin, stdout and stderr for one attempt.
	OpenStreams func() (*output.Attempt, error)
}

// A VariableSource returns NAME=value entries that describe a term.
type VariableSource func(election.Holding) []string

// Warm has the settings of a job that starts while standing by, and is activated when it leads.
type Warm struct {
	// Variables replace a term's variables, which are not known yet when the job starts.
	Variables []string
	// Slots adds the slot's number to the line that activates the job.
	Slots bool
}

// A StopPolicy says how the job is stopped.
type StopPolicy struct {
	Signal syscall.Signal
	// Grace is the time from Signal to SIGKILL when leaderexec stops the job.
	Grace time.Duration
	// YieldGrace replaces Grace when the job is stopped in order to yield.
	YieldGrace time.Duration
	// Delay postpones the signal after a request to stop or to yield. It follows Features.OnStopping.
	Delay time.Duration
	// KillAfter is the time from a forwarded request to stop to SIGKILL. It may be Forever.
	KillAfter time.Duration
}

// Features lists what is plugged into each term. The functions in Before, During, Warming,
// OnStopping, After and Observers run on goroutines of their own, and may block.
type Features struct {
	// PrepareGuard adds to the setup of each attempt's guard.
	PrepareGuard []func(candidate string, setup *protocol.Setup)
	// Warming runs concurrently from the start of the attempt. It is only for a warm job.
	Warming []Watcher
	// Before runs in order, after the Lease is acquired and before the job starts.
	Before []BeforeStep
	// During runs concurrently from the start of the term.
	During []Watcher
	// OnStopping, if set, runs before the job is signalled after a request to stop or to yield.
	OnStopping func(context.Context, *Term)
	// After runs in order once the job is gone, and before the release if the Lease is still held.
	After []AfterStep
	// Observers receive events for as long as the Supervisor runs.
	Observers []Observer

	// The next two are called on the way to renewals, so they must not block. Either may be nil.

	// NotReadyReason says why this candidate counts as not ready while its job does not serve.
	// It returns "" if the candidate counts as ready.
	NotReadyReason func(election.View) string
	// QueuePlace describes the candidate's place in the queue.
	QueuePlace func() string
}

// A BeforeStep runs before the job starts. It returns a reason to end the term, or "" to continue.
type BeforeStep func(*Term) lease.Reason

// A Watcher runs alongside the job. It returns a reason to end the term, or "" if it has none.
// It must return once the context is done.
type Watcher func(context.Context, *Term) lease.Reason

// An AfterStep runs once the job is gone. It may change the Result.
type AfterStep func(*Term, *Result)
