package health

import (
	"context"
	"time"

	"leaderexec/lock/feature/service"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// The time between ready checks starts short and doubles, because clients have no server until a new
// leader has passed one.
const (
	firstReadyInterval = 50 * time.Millisecond
	readyInterval      = time.Second
)

// Readiness runs the ready checks. A job that fails them gets no traffic and cannot prove its
// revision, but its term continues.
type Readiness struct {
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
	interval := firstReadyInterval
	wasReady := false
	for first := true; ; first = false {
		checkBegan := time.Now()
		err := r.Condition.Ready.run(ctx, t, r.Limit)
		if ctx.Err() != nil {
			return ""
		}
		ready := err == nil
		r.Condition.setReady(ready)
		if (first || ready != wasReady) && !t.IsDraining() {
			logReadiness(t, first, err)
		}
		wasReady = ready
		if t.IsDraining() {
			err = nil // A job that is shutting down is expected to fail the check.
		}
		r.OnLease.Record(withoutOutput(err), time.Now())

		if ready {
			interval = readyInterval
		}
		if !supervisor.Sleep(ctx, time.Until(checkBegan.Add(interval))) {
			return ""
		}
		interval = min(2*interval, readyInterval)
	}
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
