package notify

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/hooks"
	"leaderexec/supervisor/output"
)

// onFailure is the Destination for --on-failure.
type onFailure struct {
	lane *lane
	// send gets the time until which a URL is retried.
	send func(ctx context.Context, report Report, deadline time.Time) error
}

// AddFailureURL posts the text of each failure to a URL.
func (r *Reporter) AddFailureURL(address *url.URL) {
	send := func(ctx context.Context, report Report, deadline time.Time) error {
		return post(ctx, address, report.text(output.TailLength), deadline)
	}
	r.destinations = append(r.destinations, onFailure{lane: r.newLane("--on-failure"), send: send})
}

// AddFailureHook runs a command for each failure, with its text on stdin.
func (r *Reporter) AddFailureHook(hook hooks.Hook) {
	send := func(ctx context.Context, report Report, _ time.Time) error {
		variables := hooks.VariablesWithoutLease(report.Reason, report.Exit)
		err := r.run(ctx, hook, supervisor.WithVariables(report.Env, variables...), report.text(output.TailLength))
		return hooks.WithRemedy(err)
	}
	r.destinations = append(r.destinations, onFailure{lane: r.newLane("--on-failure"), send: send})
}

func (onFailure) Started(Report) {}

func (o onFailure) Ended(report Report) {
	if !report.Failed {
		return
	}
	deadline := time.Now().Add(DeliveryTime)
	o.lane.add(func(ctx context.Context) error { return o.send(ctx, report, deadline) })
}

// run runs a program with the given input. It is not retried, since it may have had an effect.
func (r *Reporter) run(ctx context.Context, hook hooks.Hook, env []string, input string) error {
	stdin, done, err := output.Input(input)
	if err != nil {
		return err
	}
	defer done()
	err = r.supervisor.RunAuxiliary(ctx, supervisor.Auxiliary{
		Program: hook.Program,
		Env:     env,
		Input:   stdin,
		Limit:   hook.Limit,
		Grace:   r.supervisor.Plan().Stopping.Grace,
	})
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("it was still running, and was killed because %w", context.Cause(ctx))
	}
	return err
}
