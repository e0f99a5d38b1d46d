package runs

import (
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Limits for --retries and --retry-delay.
const (
	MaxRetries    = 1000
	MaxRetryDelay = 24 * time.Hour
	// doublesUpTo is where the delay stops growing, unless it was longer from the start.
	doublesUpTo = 10 * time.Minute
)

// A RetryPolicy has --retries and --retry-delay. It is stored with the run, so that whoever records
// a failure can also say when the retry is due.
type RetryPolicy struct {
	Retries     int   `json:"retries,omitempty"`
	DelayMillis int64 `json:"retryDelay,omitempty"`
}

// delayAfter returns the wait that follows the given number of failed tries.
// It limits the stored values, since anyone may have written them.
func (p RetryPolicy) delayAfter(failures int) time.Duration {
	first := time.Duration(min(max(p.DelayMillis, 0), MaxRetryDelay.Milliseconds())) * time.Millisecond
	delay := first
	for range min(failures-1, MaxRetries) {
		delay = min(2*delay, doublesUpTo)
	}
	return max(delay, first)
}

// countFailure uses up one try, and plans the next if there is one.
func (r *Run) countFailure(wall time.Time) {
	if r.Retries <= 0 {
		return
	}
	r.Failures++
	if r.Failures <= r.Retries {
		r.RetryAt = wall.Add(r.delayAfter(r.Failures)).UnixMilli()
	}
}

// AwaitsRetry reports whether the run has failed, and is to be tried again.
func (r Run) AwaitsRetry() bool { return r.Result == lease.Failed && r.RetryAt != 0 }

// RetryTime returns when the retry is due, by the clock of whoever recorded the failure.
func (r Run) RetryTime() time.Time { return time.UnixMilli(r.RetryAt).UTC() }

// retriesEndedEarly reports whether the run has failed permanently, although it had retries left.
func (r Run) retriesEndedEarly() bool {
	return r.Result == lease.Failed && !r.AwaitsRetry() && r.Failures > 0 && r.Failures <= r.Retries
}

// willRetry reports whether this candidate takes part in the run's next retry.
func (r Runner) willRetry(run Run) bool { return run.AwaitsRetry() && run.Failures <= r.Retries }

// settles reports whether this candidate must not repeat a run. --retries decides only if the failed
// run had that flag too. So a key that failed without it can be tried again with it, and the reverse.
func (r Runner) settles(run Run) bool {
	if run.Result == lease.Failed && r.Retries > 0 && run.Retries > 0 {
		return !r.willRetry(run)
	}
	return r.Rerun.settles(run)
}

// A RetryWait delays one candidate until a retry is due. The zero value is ready to use.
type RetryWait struct {
	// failedAt identifies the failure that due belongs to.
	failedAt int64
	due      clock.Instant
}

// Until returns when the runner may try the run again, or 0 if no retry delays it.
func (w *RetryWait) Until(v election.View, runner Runner, run Run) clock.Instant {
	if !runner.willRetry(run) {
		return 0
	}
	if run.FailedAt == w.failedAt {
		return w.due
	}
	// The stored time may come from a clock that is ahead, so never wait longer than the whole delay.
	wholeDelay := v.Now.Mono.Add(run.delayAfter(run.Failures))
	w.failedAt = run.FailedAt
	w.due = min(v.At(run.RetryTime()), wholeDelay)
	runner.Warn(fmt.Sprintf("the run of %q failed with status %d on %s; retry %d of %d is due in %v",
		run.Key, run.Exit, run.By, run.Failures, run.Retries, max(w.due.Sub(v.Now.Mono), 0).Round(time.Second)))
	return w.due
}

// AdviseToWait returns the advice for a candidate whose retry is due at the given time. It takes no place
// in the queue meanwhile, so that other work on the Lease is not held up.
func AdviseToWait(due clock.Instant) election.Advice {
	return election.Advice{Eligibility: election.Eligibility{Level: election.Ineligible}, AskAgain: due}
}
