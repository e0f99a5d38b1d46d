package cli

import (
	"context"
	"time"

	"leaderexec/lock/election"
	"leaderexec/supervisor"
)

// loginPatience leaves time for a person at a browser. After it, the wait counts like any other.
const loginPatience = 2 * time.Minute

// logIn waits for a credential plugin before any time limit starts.
func (call *invocation) logIn(ctx context.Context, where Place) error {
	if where.remote == nil || where.remote.Plugin() == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, loginPatience)
	defer cancel()
	defer time.AfterFunc(2*time.Second, func() { call.log.Info().Msgf("waiting for %s", where.remote.Plugin()) }).Stop()
	return where.remote.LogIn(ctx)
}

// afterLogin makes the attempt once logged in, unless a signal ends the wait.
func (call *invocation) afterLogin(attempt supervisor.Attempt, where Place, plan *supervisor.Plan) supervisor.Attempt {
	if where.remote == nil || where.remote.Plugin() == "" {
		return attempt
	}
	return func(first ...election.Hooks) supervisor.Result {
		if err := plan.Interruptible(func(ctx context.Context) error { return call.logIn(ctx, where) }); err != nil {
			return supervisor.ResultOf(err)
		}
		return attempt(first...)
	}
}
