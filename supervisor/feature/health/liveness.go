package health

import (
	"context"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// startingInterval is the longest time between checks while the job is starting, so that a new
// leader becomes ready soon.
const startingInterval = 250 * time.Millisecond

// Liveness has the settings of the health check, which stops a job that is alive but does not work.
type Liveness struct {
	// Interval is the time between checks, and also the time limit of each.
	Interval time.Duration
	// StartPeriod is how long failures do not count, unless a check has already passed.
	StartPeriod time.Duration
	// Retries is how many checks in a row must fail for the job to be stopped.
	Retries int
}

// Watcher runs the condition's health checks from the job's start.
func (l Liveness) Watcher(condition *Condition) supervisor.Watcher {
	return func(ctx context.Context, t *supervisor.Term) lease.Reason {
		if !t.AwaitLaunch(ctx) {
			return ""
		}
		tracker := livenessTracker{Liveness: l}
		launched := time.Now()
		for first := true; ; first = false {
			checkBegan := time.Now()
			err := condition.Health.run(ctx, t, l.Interval)
			if ctx.Err() != nil {
				return ""
			}
			condition.recordResult(&condition.healthErr, err)
			condition.setHealthy(err == nil)

			verdict := tracker.record(err == nil, checkBegan.Sub(launched), t.IsDraining())
			tracker.log(t, verdict, first, err)
			if verdict == failedFinally {
				t.SetCause(lease.Unhealthy, "the health check failed: "+withoutOutput(err).Error())
				return lease.Unhealthy
			}
			nextCheck := checkBegan.Add(l.intervalAfter(verdict))
			if !supervisor.Sleep(ctx, time.Until(nextCheck)) {
				return ""
			}
		}
	}
}

// A verdict says what the result of one health check means.
type verdict uint8

const (
	passed verdict = iota
	// failedWhileStarting does not count, because the start period is not over.
	failedWhileStarting
	// failedWhileDraining does not count, because a job that shuts down may close its port first.
	failedWhileDraining
	// failed counts towards Retries.
	failed
	// failedFinally stops the job.
	failedFinally
)

// A livenessTracker counts the failed health checks of one job.
type livenessTracker struct {
	Liveness
	hasPassed bool
	// failures counts those in a row.
	failures int
}

// record takes the result of a check that began at the given age of the job.
func (k *livenessTracker) record(ok bool, age time.Duration, draining bool) verdict {
	switch {
	case ok:
		k.hasPassed = true
		k.failures = 0
		return passed
	case !k.hasPassed && age < k.StartPeriod:
		return failedWhileStarting
	case draining:
		return failedWhileDraining
	}
	k.failures++
	if k.failures >= k.Retries {
		return failedFinally
	}
	return failed
}

func (l Liveness) intervalAfter(v verdict) time.Duration {
	if v == failedWhileStarting {
		return min(l.Interval/2, startingInterval)
	}
	return l.Interval
}

func (k *livenessTracker) log(t *supervisor.Term, v verdict, firstCheck bool, err error) {
	switch {
	case v == failedWhileStarting && firstCheck && t.IsWarm():
		t.Log.Info().Msgf("the job may lead once it is healthy, for which it has %v; so far: %v", k.StartPeriod, err)
	case v == failedWhileStarting || v == failedWhileDraining:
		t.Log.Debug().Msgf("health check failed, which does not count yet: %v", err)
	case v == failed:
		t.Log.Warn().Msgf("health check failed (%d of %d): %v", k.failures, k.Retries, err)
	case v == failedFinally:
		effect := "the term ends"
		if t.IsWarm() {
			effect = "the job is stopped"
		}
		t.Log.Error().Msgf("health check failed (%d of %d), so %s: %v", k.Retries, k.Retries, effect, err)
	}
}
