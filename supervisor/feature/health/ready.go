package health

import (
	"context"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

const (
	readyInterval = time.Second
	// firstReadyInterval doubles with each check. Clients have nobody to turn to until a new leader has passed one.
	firstReadyInterval = 50 * time.Millisecond
)

// Readiness keeps traffic and proof from a job that cannot serve at the moment. It never ends the term.
type Readiness struct {
	*Condition
	Checks Checks
	// Limit is the time that one check may take.
	Limit time.Duration
}

// During checks while the job works, which a warm one does once it is told.
func (r Readiness) During(ctx context.Context, t *supervisor.Term) lease.Reason {
	if !t.AwaitWork(ctx) {
		return ""
	}
	interval := firstReadyInterval
	for first, wasReady := true, false; ; first = false {
		checked := time.Now()
		err := r.Checks.run(ctx, t, r.Limit)
		if ctx.Err() != nil {
			return ""
		}
		r.setReady(err == nil)
		switch {
		case t.IsDraining():
		case err == nil && !wasReady:
			t.Log.Info().Msg("the job is ready")
		case err != nil && first:
			t.Log.Info().Msgf("the job is not ready yet: %v", err)
		case err != nil && wasReady:
			t.Log.Warn().Msgf("the job is no longer ready: %v", err)
		}
		if wasReady = err == nil; wasReady {
			interval = readyInterval
		}
		select {
		case <-time.After(time.Until(checked.Add(interval))):
			interval = min(2*interval, readyInterval)
		case <-ctx.Done():
			return ""
		}
	}
}
