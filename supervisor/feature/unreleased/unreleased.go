// Package unreleased frees a Lease that a term had to leave held because the server was away.
// Otherwise everyone would wait for it to expire, and the history would say that its holder had died.
package unreleased

import (
	"context"
	"sync"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/supervisor"
)

// Observer goes on trying for as long as this process lives, beside its later tries.
func Observer(plan *supervisor.Plan) *supervisor.Observer {
	return supervisor.NewObserver(func(ctx context.Context, events <-chan *supervisor.Event) {
		ctx, cancel := context.WithCancel(ctx)
		var releases sync.WaitGroup
		for event := range events {
			for _, name := range event.Leftover.Leases {
				releases.Go(func() {
					result, err := plan.Editor(supervisor.Forever).Make(ctx, name, Release(event.Leftover))
					if err == nil && result.Changed {
						plan.Log.Info().Msgf("the server is back, and Lease %q is released", name)
					}
				})
			}
		}
		cancel()
		releases.Wait()
	}, supervisor.LeftHeld)
}

// BeforeExit keeps the process until the server is back, if the Lease would otherwise stay held for the long duration of --ride-out.
func BeforeExit(attempt supervisor.Attempt, plan *supervisor.Plan) supervisor.Attempt {
	return func(first ...election.Feature) supervisor.Result {
		result := attempt(first...)
		left := result.Unreleased
		if left == nil || result.DismissedBy != 0 || clock.Now() >= left.Until {
			return result
		}
		plan.Log.Warn().Msgf("waiting up to %v for the server, to release the Lease", left.Until.Sub(clock.Now()).Round(time.Second))
		for _, name := range left.Leases {
			released, err := plan.Edit(name, left.Until.Sub(clock.Now()), Release(*left))
			if err != nil {
				result.DismissedBy = supervisor.ResultOf(err).DismissedBy
				return result
			}
			result.Last = released.Record
		}
		plan.Log.Info().Msg("the server is back, and this process holds no Lease any more")
		result.Unreleased = nil
		return result
	}
}

// Release frees one of a Leftover's Leases.
func Release(left supervisor.Leftover) edit.Edit { return edit.Release(left.Candidate, left.Outcome) }
