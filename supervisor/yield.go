package supervisor

import (
	"context"

	"leaderexec/lock"
)

// Yield ends the term when an operator, a higher priority or a new revision asks for the Lease.
func Yield(ctx context.Context, t *Term) Reason {
	for {
		status, changed := t.lease.Status()
		switch yield := status.Yield; {
		case yield.Reason == lock.StepDown:
			t.Log.Info().Msg("asked to step down")
			return StepDown
		case yield.Reason == lock.Preempted && !t.isDraining(): // A drain under way is not cut short.
			if yield.Revision != "" {
				t.Log.Info().Msgf("yielding for a trial of revision %s", yield.Revision)
			} else {
				t.Log.Info().Msgf("yielding to priority %s", yield.Priority)
			}
			return Preempted
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ""
		}
	}
}
