package supervisor

import (
	"context"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/lock/rollout"
	"leaderexec/supervisor/term"
)

// proofAllowance is how long the last check may take before the proof counts as late.
const proofAllowance = time.Second

// Proof tells a revision once its job has been healthy and ready for long enough.
type Proof struct {
	Revision *rollout.Revision
	After    time.Duration
	// Checks must pass once more, since the job may have failed after the last regular one.
	Health, Ready Checks
	Limit         time.Duration
}

// During returns once the revision is proven.
func (p Proof) During(ctx context.Context, t *Term) lease.Reason {
	needed, onTrial := p.Revision.Trial()
	if !onTrial || !t.awaitStart(ctx) {
		return ""
	}
	if needed > p.After {
		t.Log.Info().Msgf("this revision has failed soon after its proof, so this trial lasts %v", needed)
	}
	var late *time.Timer
	for {
		var due <-chan time.Time
		now := t.observeCondition()
		if now.fit() {
			due = time.After(max(p.After, needed))
		}
		if now.fit() && late == nil {
			// The pod is ready from now on, and must not stay so for as long as a rollout waits.
			late = time.AfterFunc(p.After+proofAllowance, func() { t.plan.Observers.publish(Event{Kind: ProofIsLate}) })
			defer late.Stop()
		}
		select {
		case <-now.changed:
		case <-ctx.Done():
			return ""
		case <-due:
			if !p.passesOnceMore(ctx, t) || closed(now.changed) {
				continue
			}
			if t.isRunning() {
				p.Revision.Prove()
				t.lease.Wake()
			}
			return ""
		}
	}
}

// passesOnceMore marks the job on a failure, so that the time starts again with its next success.
func (p Proof) passesOnceMore(ctx context.Context, t *Term) bool {
	mark, err := t.setHealthy, p.Health.run(ctx, t, p.Limit)
	if err == nil {
		mark, err = t.setReady, p.Ready.run(ctx, t, p.Limit)
	}
	if err != nil && ctx.Err() == nil {
		t.Log.Warn().Msgf("the check for proof failed, so --prove-after starts again: %v", err)
		mark(false)
	}
	return err == nil
}

// isRunning reports whether the job is up, and nothing has begun to end it. A server that daemonises lingers.
func (t *Term) isRunning() (running bool) {
	t.call(func() {
		state := t.machine.State()
		running = state == term.Running || state == term.Lingering && t.plan.Linger != nil && t.machine.Ending().Exit == 0
	})
	return running && !t.isDraining()
}
