package health

import (
	"context"

	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// WatchGate is the supervisor.Watcher that lets a warm job queue for the Lease once it is healthy.
// If the job turns unhealthy later, other waiters may pass it.
// A job without a health check counts as healthy as soon as it has started.
func (c *Condition) WatchGate(ctx context.Context, t *supervisor.Term) lease.Reason {
	hasCheck := len(c.Health) > 0
	launched := t.AwaitLaunch(ctx)
	if launched && !hasCheck {
		c.setHealthy(true)
	}

	wasHealthy := false
	for {
		now := c.read()
		if !now.unhealthy {
			if hasCheck && !wasHealthy {
				t.Log.Info().Msg("the job is healthy, and may lead now")
			}
			wasHealthy = true
			c.gate.Open()
		} else if wasHealthy {
			c.gate.LetOthersPass()
		}
		t.WakeElection()
		if !supervisor.Await(ctx, now.changed) {
			return ""
		}
	}
}
