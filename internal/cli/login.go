package cli

import (
	"context"
	"syscall"
	"time"

	"leaderexec/lock"
	"leaderexec/signals"
	"leaderexec/supervisor"
)

// loginPatience leaves time for a person at a browser. After it, the wait counts like any other.
const loginPatience = 2 * time.Minute

// logIn waits for a credential plugin before any time limit starts.
func (call *invocation) logIn(ctx context.Context, where place) error {
	if where.remote == nil || where.remote.Plugin() == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, loginPatience)
	defer cancel()
	defer time.AfterFunc(2*time.Second, func() { call.log.Info().Msgf("waiting for %s", where.remote.Plugin()) }).Stop()
	return where.remote.LogIn(ctx)
}

// afterLogin makes the attempt once logged in, unless a signal ends the wait.
func (call *invocation) afterLogin(attempt supervisor.Attempt, where place, subscription *signals.Subscription) supervisor.Attempt {
	if where.remote == nil || where.remote.Plugin() == "" {
		return attempt
	}
	return func(first ...lock.Policy) supervisor.Result {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		done := make(chan error, 1)
		go func() { done <- call.logIn(ctx, where) }()
		for {
			select {
			case err := <-done:
				if err != nil {
					return supervisor.Result{Err: err}
				}
				return attempt(first...)
			case received := <-subscription.C:
				if sig := received.(syscall.Signal); subscription.EndsStandby(sig) {
					return supervisor.Result{Exit: signals.ExitStatus(sig), DismissedBy: sig}
				}
			}
		}
	}
}
