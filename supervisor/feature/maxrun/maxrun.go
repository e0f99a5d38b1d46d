// Package maxrun limits how long a job may run.
package maxrun

import (
	"context"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// Watcher ends the term once COMMAND has run for the given time.
func Watcher(limit time.Duration) supervisor.Watcher {
	return func(ctx context.Context, t *supervisor.Term) lease.Reason {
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
