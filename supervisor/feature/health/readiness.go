package health

import (
	"context"
	"time"

	"leaderexec/lock/feature/service"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// Until a ready check has passed, the time between them doubles from the first of these to the second,
// because clients have no server meanwhile.
const (
	firstReadyInterval   = 50 * time.Millisecond
	startupReadyInterval = time.Second
)

// ReadyOptions are --ready-interval and --ready-retries.
type ReadyOptions struct {
	// Interval is the time between checks, once one has passed.
	Interval time.Duration
	// Retries is how many checks in a row must fail for a job that was ready to be no longer so.
	Retries int
}

// Readiness runs the ready checks. A job that fails them gets no traffic and cannot prove its
// revision, but its term continues.
type Readiness struct {
	ReadyOptions
	Condition *Condition
	// OnLease tells "leaderexec status" about a job that stays unready.
	OnLease *service.Readiness
	// Limit is how long one check may take.
	Limit time.Duration
}

// Watch is a supervisor.Watcher. It checks from when the job works, so a warm job is not checked
// before it has been activated.
func (r Readiness) Watch(ctx context.Context, t *supervisor.Term) lease.Reason {
	if !t.AwaitWork(ctx) {
		return ""
	}
	tracker := readinessTracker{ReadyOptions: r.ReadyOptions}
	for first := true; ; first = false {
		checkBegan := time.Now()
		err := r.Condition.Ready.run(ctx, t, r.Limit)
		if ctx.Err() != nil {
			return ""
		}
		r.Condition.recordResult(&r.Condition.readyErr, err)
		wasReady := tracker.isReady()
		tracker.record(err == nil)
		r.Condition.setReady(tracker.isReady())

		// A job that is shutting down is expected to fail the check.
		isDraining := t.IsDraining()
		if !isDraining && (first || tracker.isReady() != wasReady) {
			logReadiness(t, first, err)
		}
		if isDraining || tracker.isReady() {
			err = nil
		}
		r.OnLease.Record(withoutOutput(err), time.Now())

		if !supervisor.Sleep(ctx, time.Until(checkBegan.Add(tracker.interval()))) {
			return ""
		}
	}
}

// A readinessTracker counts the failed ready checks of one job.
type readinessTracker struct {
	ReadyOptions
	hasPassed bool
	// failures counts those in a row.
	failures int
}

func (k *readinessTracker) record(passed bool) {
	k.failures++
	if passed {
		k.hasPassed = true
		k.failures = 0
	}
}

func (k *readinessTracker) isReady() bool { return k.hasPassed && k.failures < k.Retries }

func (k *readinessTracker) interval() time.Duration {
	if k.hasPassed {
		return k.Interval
	}
	doublings := min(k.failures-1, 10)
	return min(firstReadyInterval<<doublings, startupReadyInterval, k.Interval)
}

func logReadiness(t *supervisor.Term, firstCheck bool, err error) {
	switch {
	case err == nil:
		t.Log.Info().Msg("the job is ready")
	case firstCheck:
		t.Log.Info().Msgf("the job is not ready yet: %v", err)
	default:
		t.Log.Warn().Msgf("the job is no longer ready: %v", err)
	}
}
