package health

import (
	"context"
	"time"

	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// proofAllowance is how long the last check may take before the proof counts as late.
const proofAllowance = time.Second

// Proof tells a revision once its job has been healthy and ready for long enough.
type Proof struct {
	*Condition
	Revision *rollout.Revision
	After    time.Duration
	// Checks must pass once more, since the job may have failed after the last regular one.
	Health, Ready Checks
	Limit         time.Duration
}

// During returns once the revision is proven.
func (p Proof) During(ctx context.Context, t *supervisor.Term) lease.Reason {
	needed, onTrial := p.Revision.Trial()
	if !onTrial || !t.AwaitWork(ctx) {
		return ""
	}
	if needed > p.After {
		t.Log.Info().Msgf("this revision has failed soon after its proof, so this trial lasts %v", needed)
	}
	var late *time.Timer
	for {
		var due <-chan time.Time
		now := p.read()
		fit := now.passing()
		if fit {
			due = time.After(max(p.After, needed))
		}
		if fit && late == nil {
			// The pod is ready from now on, and must not stay so for as long as a rollout waits.
			late = time.AfterFunc(p.After+proofAllowance, func() { t.Plan.Observers.Publish(supervisor.Event{Kind: supervisor.ProofIsLate}) })
			defer late.Stop()
		}
		select {
		case <-now.changed:
		case <-ctx.Done():
			return ""
		case <-due:
			if !p.passesOnceMore(ctx, t) || p.read() != now {
				continue
			}
			if t.IsRunning() {
				p.Revision.Prove()
				t.Wake()
			}
			return ""
		}
	}
}

// passesOnceMore marks the job on a failure, so that the time starts again with its next success.
func (p Proof) passesOnceMore(ctx context.Context, t *supervisor.Term) bool {
	mark, err := p.setHealthy, p.Health.run(ctx, t, p.Limit)
	if err == nil {
		mark, err = p.setReady, p.Ready.run(ctx, t, p.Limit)
	}
	if err != nil && ctx.Err() == nil {
		t.Log.Warn().Msgf("the check for proof failed, so --prove-after starts again: %v", err)
		mark(false)
	}
	return err == nil
}
