package supervisor

import (
	"context"

	"leaderexec/lock"
)

// Yield ends the term when an operator or a higher priority asks for the Lease.
func Yield(ctx context.Context, t *Term) Reason {
	for {
		status, changed := t.lease.Status()
		switch yield := status.Yield; {
		case yield.Reason == lock.StepDown:
			t.Log.Info().Msg("asked to step down")
			return StepDown
		case yield.Reason == lock.Preempted && !t.isDraining(): // A drain under way is not cut short.
			t.Log.Info().Msgf("yielding to priority %s", yield.Priority)
			return Preempted
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ""
		}
	}
}
