package supervisor

import (
	"context"
	"time"

	"leaderexec/lock/lease"
)

// MaxRun ends the term once COMMAND has run for the given time.
func MaxRun(limit time.Duration) Watcher {
	return func(ctx context.Context, t *Term) lease.Reason {
		if !t.AwaitWork(ctx) {
			return ""
		}
		select {
		case <-time.After(limit):
			t.Log.Error().Msgf("the job is still running after --max-run %v; stopping it", limit)
			return lease.OutOfTime
		case <-ctx.Done():
			return ""
		}
	}
}
