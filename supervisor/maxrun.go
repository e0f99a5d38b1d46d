package supervisor

import (
	"context"
	"time"
)

// MaxRun ends the term once COMMAND has run for the given time.
func MaxRun(limit time.Duration) func(context.Context, *Term) Reason {
	return func(ctx context.Context, t *Term) Reason {
		if !t.awaitStart(ctx) {
			return ""
		}
		select {
		case <-time.After(limit):
			t.Log.Error().Msgf("the job is still running after --max-run %v; stopping it", limit)
			return OutOfTime
		case <-ctx.Done():
			return ""
		}
	}
}
