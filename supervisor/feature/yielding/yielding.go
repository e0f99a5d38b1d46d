// Package yielding ends a term on another candidate's request, or an operator's.
package yielding

import (
	"context"

	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// Watcher ends the term when an operator, a higher priority or a new revision asks for the Lease.
func Watcher(watch *yield.Watch) supervisor.Watcher {
	return func(ctx context.Context, t *supervisor.Term) lease.Reason {
		for {
			request, changed := watch.Request()
			switch {
			case request.Reason == lease.StepDown:
				t.Log.Info().Msg("asked to step down" + request.Signature())
				return request.Reason
			case request.Reason == "" || t.IsDraining(): // A drain under way is not cut short.
			case request.Revision != "":
				t.Log.Info().Msgf("yielding for a trial of revision %s", request.Revision)
				return request.Reason
			default:
				t.Log.Info().Msgf("yielding to priority %s", request.Priority)
				return request.Reason
			}
			if !supervisor.Await(ctx, changed) {
				return ""
			}
		}
	}
}
