package supervisor

import (
	"context"

	"leaderexec/lock/lease"
	"leaderexec/lock/yield"
)

// Yield ends the term when an operator, a higher priority or a new revision asks for the Lease.
func Yield(watch *yield.Watch) Watcher {
	return func(ctx context.Context, t *Term) lease.Reason {
		for {
			request, changed := watch.Request()
			switch {
			case request.Reason == lease.StepDown:
				t.Log.Info().Msg("asked to step down")
				return request.Reason
			case request.Reason == "" || t.isDraining(): // A drain under way is not cut short.
			case request.Revision != "":
				t.Log.Info().Msgf("yielding for a trial of revision %s", request.Revision)
				return request.Reason
			default:
				t.Log.Info().Msgf("yielding to priority %s", request.Priority)
				return request.Reason
			}
			if !await(ctx, changed) {
				return ""
			}
		}
	}
}
