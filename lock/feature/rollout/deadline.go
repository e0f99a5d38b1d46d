package rollout

import (
	"slices"
	"sync"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/lease"
)

const (
	// leastReadyTimeout is the default for a job that is known to start quickly.
	leastReadyTimeout = 30 * time.Second
	// NoTimeLeft is the timeout of a revision that has used up its one trial, and leads only because nobody else did.
	NoTimeLeft = time.Nanosecond
	// unmeasuredReadyTimeout is the default where nothing says how long the job needs.
	unmeasuredReadyTimeout = 5 * time.Minute
)

// ReadyOptions say how long a new job may take to pass its checks.
type ReadyOptions struct {
	// HasChecks is set if the job has a health check or a ready check.
	HasChecks bool
	// Timeout is --ready-timeout, or 0 for the default.
	Timeout time.Duration
	// StartPeriod is --health-start-period.
	StartPeriod time.Duration
}

// timeout takes the default that applies unless the flags ask for another.
func (o ReadyOptions) timeout(fallback time.Duration) time.Duration {
	if o.Timeout > 0 {
		return o.Timeout
	}
	return max(fallback, o.StartPeriod)
}

// A ReadyDeadline decides when a job that is not passing its checks must give way to a standby.
// The election updates it from the Lease, and the supervisor from the checks, on different goroutines.
type ReadyDeadline struct {
	mu   sync.Mutex
	term readiness
}

// readiness is what is known about the current term.
type readiness struct {
	// timeout is 0 if the deadline does not apply, or no longer does.
	timeout time.Duration
	// endsAtFirstPass lifts the deadline once the checks have passed.
	endsAtFirstPass bool
	// standbyWaits is set while a standby could take over, and may do better.
	standbyWaits bool

	passing, hasPassed bool
	// firstPass is how long the job had worked when it first passed its checks.
	firstPass time.Duration
}

func (d *ReadyDeadline) update(change func(*readiness)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.term)
}

func (d *ReadyDeadline) current() readiness {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.term
}

// Timeout is the time that the current term's job has, or 0 if it has no limit.
func (d *ReadyDeadline) Timeout() time.Duration { return d.current().timeout }

// RecordChecks takes the result of the checks, and how long the job has worked. Wake the Campaign after a change.
func (d *ReadyDeadline) RecordChecks(passing bool, worked time.Duration) {
	d.update(func(term *readiness) {
		term.passing = passing
		if !passing || term.hasPassed {
			return
		}
		term.hasPassed = true
		term.firstPass = worked
		if term.endsAtFirstPass {
			term.timeout = 0
		}
	})
}

// Missed reports whether to stop a job that has worked for the given time.
// Without a standby the job keeps running, because stopping it would help nobody.
func (d *ReadyDeadline) Missed(worked time.Duration) bool {
	term := d.current()
	return term.timeout > 0 && worked >= term.timeout && !term.passing && term.standbyWaits
}

// findStandby looks in the queue for a waiter that canReplace accepts. During a pause, none could start.
func (d *ReadyDeadline) findStandby(v election.View, canReplace func(queue.Waiter) bool) {
	if d.Timeout() == 0 {
		return
	}
	paused := pause.Of(v.Record).InForce(v.Now.Wall)
	found := !paused && slices.ContainsFunc(queue.Of(v.Record.Notes), canReplace)
	d.update(func(term *readiness) { term.standbyWaits = found })
}

// A PriorityDeadline keeps a job that never becomes ready from holding the Lease against a lower priority.
// A priority stops a working holder just as a new revision does.
type PriorityDeadline struct {
	election.Base
	ReadyDeadline
	Priority priority.Priority
	Options  ReadyOptions
}

// Acquiring implements [election.Feature].
func (p *PriorityDeadline) Acquiring(election.View, *lease.TermNote, lease.Notes) {
	p.update(func(term *readiness) {
		*term = readiness{timeout: p.Options.timeout(unmeasuredReadyTimeout), endsAtFirstPass: true}
	})
}

// Leading implements [election.Feature].
func (p *PriorityDeadline) Leading(v election.View) lease.Amendment {
	p.findStandby(v, func(w queue.Waiter) bool { return priority.Stored(w.Priority).Compare(p.Priority) < 0 })
	return nil
}
