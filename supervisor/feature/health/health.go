package health

import (
	"context"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// eagerInterval applies until the first success, so that a new leader is ready soon.
const eagerInterval = 250 * time.Millisecond

// Liveness ends a term whose job lives on without working.
type Liveness struct {
	*Condition
	Checks                Checks
	Interval, StartPeriod time.Duration
	Retries               int
}

// During checks until Retries checks in a row have failed.
func (h Liveness) During(ctx context.Context, t *supervisor.Term) lease.Reason {
	if !t.AwaitLaunch(ctx) {
		return ""
	}
	began, passed, failures := time.Now(), false, 0
	for first := true; ; first = false {
		checked := time.Now()
		err := h.Checks.run(ctx, t, h.Interval)
		if ctx.Err() != nil {
			return ""
		}
		h.setHealthy(err == nil)
		starting := !passed && checked.Sub(began) < h.StartPeriod
		switch {
		case err == nil:
			passed, failures = true, 0
		case starting && first && t.Plan.Warm != nil:
			t.Log.Info().Msgf("the job may lead once it is healthy, for which it has %v; so far: %v", h.StartPeriod, err)
		case starting || t.IsDraining(): // A job that drains may well close its port first.
			t.Log.Debug().Msgf("health check failed, which does not count yet: %v", err)
		case failures+1 >= h.Retries:
			outcome := "the term ends"
			if t.Plan.Warm != nil {
				outcome = "the job is stopped"
			}
			t.Log.Error().Msgf("health check failed (%d of %d), so %s: %v", h.Retries, h.Retries, outcome, err)
			return lease.Unhealthy
		default:
			failures++
			t.Log.Warn().Msgf("health check failed (%d of %d): %v", failures, h.Retries, err)
		}
		interval := h.Interval
		if !passed && starting {
			interval = min(interval/2, eagerInterval)
		}
		select {
		case <-time.After(time.Until(checked.Add(interval))):
		case <-ctx.Done():
			return ""
		}
	}
}
