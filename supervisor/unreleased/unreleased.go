// Package unreleased frees a Lease that a term had to leave held because the server was away.
// Otherwise everyone would wait for it to expire, and the history would say that its holder had died.
package unreleased

import (
	"context"
	"sync"

	"leaderexec/lock/edit"
	"leaderexec/supervisor"
)

// Observer goes on trying for as long as this process lives, beside its later tries.
func Observer(plan *supervisor.Plan) *supervisor.Observer {
	return supervisor.NewObserver(func(ctx context.Context, events <-chan supervisor.Event) {
		ctx, cancel := context.WithCancel(ctx)
		var releases sync.WaitGroup
		for event := range events {
			for _, name := range event.Leftover.Leases {
				releases.Go(func() {
					result, err := plan.Editor(supervisor.Forever).Make(ctx, name, Release(event.Leftover))
					if err == nil && result.Changed {
						logRelease(plan, name)
					}
				})
			}
		}
		cancel()
		releases.Wait()
	}, supervisor.LeftHeld)
}

// Release frees one of a Leftover's Leases.
func Release(left supervisor.Leftover) edit.Edit { return edit.Release(left.Candidate, left.Outcome) }

func logRelease(plan *supervisor.Plan, name string) {
	plan.Log.Info().Msgf("the server is back, and Lease %q is released", name)
}
