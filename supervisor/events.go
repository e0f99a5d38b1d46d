package supervisor

import (
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor/output"
)

// An EventKind says what happened.
type EventKind uint8

// The kinds of Event. Each comment ends with the fields that the kind sets.
const (
	// StandingBy: an attempt has begun.
	StandingBy EventKind = iota
	// LeaseSeen: a Lease has changed. Lease, Record, LiveUntil, NotReadyReason, QueuePlace.
	LeaseSeen
	// NewHolder: a Lease has a new holder that is alive. Lease, Record.
	NewHolder
	// TermBegan: this candidate leads. Held, Env, Leads, StopAt, KillAt.
	TermBegan
	// DeadlineMoved: the term has new deadlines. StopAt, KillAt.
	DeadlineMoved
	// Renewal: a renewal has succeeded or failed. Took, Err.
	Renewal
	// JobWorks: COMMAND has been started, or a warm job has been activated.
	JobWorks
	// ChecksChanged: a health or ready check has a different result. Unhealthy, NotReady.
	ChecksChanged
	// ProofIsLate: the revision is still unproven, though --prove-after has passed.
	ProofIsLate
	// Stopping: the job has begun to stop. It is published once per attempt.
	Stopping
	// TermEnded: the job is gone. Held, Reason, Exit, Faulty, Cause.
	TermEnded
	// RequestStatus: a standby's requests fail, or work if Err is nil. Err.
	RequestStatus
	// Scheduled: the job runs on a schedule. Schedule, Since, Delay.
	Scheduled
	// ReleaseFailed: Leases may still be held, though their job is gone. Release.
	ReleaseFailed
	// RideChanged: riding out has begun or ended, or the number of peers has changed. Ride.
	RideChanged
	// SilenceChanged: a long wait for a holder that may be dead has begun or ended. Silence, NotReadyReason.
	SilenceChanged
	// AttemptEnded: the release has been tried, and the job's output is complete. Result, Output.
	AttemptEnded
)

// An Event tells observers what has happened. Its Kind says which of the other fields are set.
type Event struct {
	Kind EventKind
	// At is when the Event was published.
	At time.Time

	// Lease is the name of the Lease in Record.
	Lease  string
	Record lease.Record
	// LiveUntil is how long the holder in Record counts as alive.
	LiveUntil clock.Instant
	// For LeaseSeen, NotReadyReason and QueuePlace come from the functions of those names in Features.
	NotReadyReason string
	QueuePlace     string
	Silence        lock.Silence

	Held           election.Holding
	StopAt, KillAt clock.Instant
	// Env is the term's environment.
	Env []string
	// Leads reports whether the term is within its deadline now, however late the Event is read.
	Leads func() bool

	Unhealthy, NotReady bool

	Took time.Duration
	Err  error

	Reason lease.Reason
	Exit   int
	Faulty bool
	Cause  string

	// Result must not be modified. Output is nil unless it was captured.
	Result *Result
	Output *output.Recording

	Schedule calendar.Schedule
	// Since is when Schedule came into use.
	Since time.Time
	// Delay is how long after each tick the run starts.
	Delay time.Duration

	Release UnfinishedRelease
	Ride    election.RideOutStatus
}
