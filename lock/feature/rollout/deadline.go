package rollout

import (
	"slices"
	"sync"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/queue"
)

const (
	// MinReadyTimeout is the shortest default for --ready-timeout.
	MinReadyTimeout = 30 * time.Second
	// unmeasuredReadyTimeout is the default if it is not known how long the job needs.
	unmeasuredReadyTimeout = 5 * time.Minute
	// NoTimeLeft is the timeout of a revision that never passed its checks in its one trial, and
	// leads again only because nobody else took the Lease. It is not 0, which means no limit.
	NoTimeLeft = time.Nanosecond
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

// timeoutOr returns --ready-timeout if it is set, and otherwise a default that covers the start period.
func (o ReadyOptions) timeoutOr(defaultTimeout time.Duration) time.Duration {
	if o.Timeout > 0 {
		return o.Timeout
	}
	return max(defaultTimeout, o.StartPeriod)
}

// TimeoutFor returns how long a job may be unready before that is a problem, whether or not it can be
// stopped for that. The deadline may be nil.
func (o ReadyOptions) TimeoutFor(deadline *ReadyDeadline) time.Duration {
	if deadline != nil && deadline.Timeout() > NoTimeLeft {
		return deadline.Timeout()
	}
	return o.timeoutOr(MinReadyTimeout)
}

// A ReadyDeadline decides when a job that is not passing its checks must give way to a standby.
// Two goroutines share it: the Election's sets the timeout and looks for a standby, and the
// supervisor's reports the results of the checks.
type ReadyDeadline struct {
	mu    sync.Mutex
	state readiness
}

// readiness is what is known about the current term's job.
type readiness struct {
	// timeout is 0 if there is no deadline, or it has been lifted.
	timeout time.Duration
	// liftAtFirstPass lifts the deadline as soon as the checks pass. A trial keeps it until the proof.
	liftAtFirstPass bool
	// hasReplacement is set while a standby that may do better could take over.
	hasReplacement bool

	isPassing bool
	hasPassed bool
	// firstPassAfter is how long the job had run when it first passed its checks.
	firstPassAfter time.Duration
}

// Timeout returns how long the current term's job has to pass its checks, or 0 if there is no limit.
func (d *ReadyDeadline) Timeout() time.Duration { return d.snapshot().timeout }

// RecordChecks takes the latest result of the checks, and how long the job has been running.
// Wake the Campaign after a change, so that it updates the Lease.
func (d *ReadyDeadline) RecordChecks(passing bool, runTime time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.state.isPassing = passing
	if !passing || d.state.hasPassed {
		return
	}
	d.state.hasPassed = true
	d.state.firstPassAfter = runTime
	if d.state.liftAtFirstPass {
		d.state.timeout = 0
	}
}

// ShouldStop reports whether to stop a job that has been running for the given time.
// Without a replacement the job keeps running, because stopping it would help nobody.
func (d *ReadyDeadline) ShouldStop(runTime time.Duration) bool {
	job := d.snapshot()
	isOverdue := job.timeout > 0 && runTime >= job.timeout
	return isOverdue && !job.isPassing && job.hasReplacement
}

// updateReplacement looks in the queue for a waiter that canReplace accepts.
// During a pause there is no replacement, because nobody could start.
func (d *ReadyDeadline) updateReplacement(v election.View, canReplace func(queue.Waiter) bool) {
	if d.Timeout() == 0 {
		return
	}
	isPaused := pause.Of(v.Record).InForce(v.Now.Wall)
	found := !isPaused && slices.ContainsFunc(queue.Of(v.Record.Annotations), canReplace)

	d.mu.Lock()
	defer d.mu.Unlock()
	d.state.hasReplacement = found
}

// resetDeadline begins a new term.
func (d *ReadyDeadline) resetDeadline(job readiness) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.state = job
}

func (d *ReadyDeadline) liftDeadline() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.state.timeout = 0
}

func (d *ReadyDeadline) snapshot() readiness {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.state
}
