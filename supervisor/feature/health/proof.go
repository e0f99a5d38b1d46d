package health

import (
	"context"
	"time"

	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// finalCheckAllowance is how long the final check may take before the proof counts as late.
const finalCheckAllowance = time.Second

// Proof marks a revision as proven once its job has been healthy and ready for long enough.
type Proof struct {
	Condition *Condition
	Revision  *rollout.Revision
	// After is --prove-after.
	After time.Duration
	// ReadyRetries is --ready-retries.
	ReadyRetries int
	// Limit is how long one check may take.
	Limit time.Duration
}

// Watch is a supervisor.Watcher. It returns once the revision is proven, and never ends the term.
func (p Proof) Watch(ctx context.Context, t *supervisor.Term) lease.Reason {
	needed, onTrial := p.Revision.Trial()
	if !onTrial || !t.AwaitWork(ctx) {
		return ""
	}
	if needed > p.After {
		t.Log.Info().Msgf("this revision failed soon after it was proven, so this trial lasts %v", needed)
	}

	if !p.awaitPassing(ctx) {
		return ""
	}
	// The pod is ready from now on. If the proof does not follow in time, the pod must stop being
	// ready, or the rollout would continue with an unproven revision.
	late := time.AfterFunc(p.After+finalCheckAllowance, func() {
		t.Supervisor.Publish(supervisor.Event{Kind: supervisor.ProofIsLate})
	})
	defer late.Stop()

	if p.awaitStable(ctx, t, max(p.After, needed)) && t.IsRunning() {
		p.Revision.Prove()
		t.WakeElection()
	}
	return ""
}

// awaitPassing waits until the job passes its checks. It returns false if ctx is done first.
func (p Proof) awaitPassing(ctx context.Context) bool {
	for {
		now := p.Condition.read()
		if now.passing() {
			return true
		}
		if !supervisor.Await(ctx, now.changed) {
			return false
		}
	}
}

// awaitStable waits until the job has passed its checks for the whole duration, and then passes
// them once more. It returns false if ctx is done first.
func (p Proof) awaitStable(ctx context.Context, t *supervisor.Term, duration time.Duration) bool {
	for {
		before := p.Condition.read()
		var elapsed <-chan time.Time
		if before.passing() {
			elapsed = time.After(duration)
		}
		select {
		case <-ctx.Done():
			return false
		case <-before.changed:
			continue
		case <-elapsed:
		}
		// The job may have failed since the last regular check.
		err := p.runFinalCheck(ctx, t)
		if err == nil && p.Condition.read() == before {
			return true
		}
	}
}

// runFinalCheck runs all checks. It records a failure in the Condition, so that the time starts
// again with the job's next success.
func (p Proof) runFinalCheck(ctx context.Context, t *supervisor.Term) error {
	healthErr := p.Condition.Health.run(ctx, t, p.Limit)
	err := healthErr
	if err == nil {
		err = p.Condition.Ready.run(ctx, t, p.Limit)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	t.Log.Warn().Msgf("the final check of the trial failed, so --prove-after starts again: %v", err)
	if healthErr != nil {
		p.Condition.setHealthy(false)
	} else if p.ReadyRetries == 1 { // Otherwise a single failure must not take the traffic away.
		p.Condition.setReady(false)
	}
	return err
}
