package policy

import (
	"context"

	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// Yield ends the term when an operator, a higher priority or a new revision asks for the Lease.
func Yield(watch *yield.Watch) supervisor.Watcher {
	return func(ctx context.Context, t *supervisor.Term) lease.Reason {
		for {
			request, changed := watch.Request()
			if request.Reason == lease.StepDown {
				t.Log.Info().Msg("asked to step down" + request.Signature())
				return request.Reason
			}
			// Only an operator may interrupt a job that is already shutting down.
			if request.Reason != "" && !t.IsDraining() {
				if request.Revision != "" {
					t.Log.Info().Msgf("yielding for a trial of revision %s", request.Revision)
				} else {
					t.Log.Info().Msgf("yielding to priority %s", request.Priority)
				}
				return request.Reason
			}
			if !supervisor.Await(ctx, changed) {
				return ""
			}
		}
	}
}
