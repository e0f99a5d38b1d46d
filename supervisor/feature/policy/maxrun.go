package policy

import (
	"context"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// MaxRun ends the term once COMMAND has worked for the given time.
func MaxRun(limit time.Duration) supervisor.Watcher {
	return func(ctx context.Context, t *supervisor.Term) lease.Reason {
		if !t.AwaitWork(ctx) {
			return ""
		}
		if !supervisor.Sleep(ctx, limit) {
			return ""
		}
		t.Log.Error().Msgf("the job is still running after --max-run %v; stopping it", limit)
		t.SetCause(lease.OutOfTime, "the job was still running after --max-run "+limit.String())
		return lease.OutOfTime
	}
}
