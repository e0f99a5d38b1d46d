package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"syscall"

	"leaderexec/internal/backend"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/trigger"
	"leaderexec/lock/lease"
	"leaderexec/signals"
)

// trigger carries out "leaderexec trigger NAME". It stores a request on the Lease, waits for one of
// the schedule's candidates to run the job, and exits with the status of that run.
func (call *invocation) trigger() error {
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	asker := &trigger.Requester{
		ID:      rand.Text()[:16],
		Limit:   *call.Wait,
		Started: func(runner string) { call.log.Info().Msgf("the run has started on %s", runner) },
	}
	ctx, stop := contextUntilSignal()
	defer stop()
	editor := call.editor(where, *call.Wait)
	editor.FromLastAnswer = true
	result, err := editor.Make(ctx, name, asker.Step)

	switch {
	case ctx.Err() != nil:
		call.withdrawTrigger(where, name, asker)
		return context.Cause(ctx)
	case errors.Is(err, trigger.ErrNoSchedule) && !result.Record.Exists():
		return where.MissingLeaseError(name)
	case errors.Is(err, trigger.ErrNoSchedule):
		return fmt.Errorf("no candidate has used Lease %q with --schedule or --crontab, so there is no scheduler "+
			"to trigger; run the command yourself, with --lease %[1]s", name)
	case errors.Is(err, election.ErrBusy):
		return failWith(call.BusyExit, err)
	case outcomeIsUnknown(result, err):
		return fmt.Errorf("the run was requested, but its outcome is not known: %w", err)
	case err != nil:
		return err
	}
	return call.reportTriggeredRun(asker)
}

// contextUntilSignal returns a context that a stop signal cancels, with an exitError for that signal as
// its cause. The signals stay caught until the process exits, so a second one cannot interrupt cleanup.
func contextUntilSignal() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	subscription := signals.Subscribe()
	var listener sync.WaitGroup
	listener.Go(func() {
		for {
			select {
			case received := <-subscription.C:
				sig := received.(syscall.Signal)
				if subscription.EndsStandby(sig) {
					cancel(exitError{status: signals.ExitStatus(sig)})
				}
			case <-ctx.Done():
				return
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		listener.Wait()
	}
}

// withdrawTrigger removes the request after a signal. A run that has already started continues.
func (call *invocation) withdrawTrigger(where backend.Backend, name string, asker *trigger.Requester) {
	if _, err := call.edit(where, name, 0, asker.Withdraw); err != nil {
		call.log.Error().Msgf("the request could not be withdrawn, so it may still run: %v", err)
		return
	}
	if asker.Request.Result == lease.Started {
		call.log.Info().Msgf("the run continues; to stop it, use: leaderexec step-down %s", name)
	}
}

// reportTriggeredRun turns the outcome of the finished run into that of this command.
func (call *invocation) reportTriggeredRun(asker *trigger.Requester) error {
	run := asker.Request
	var failure error
	switch run.Result {
	case lease.Succeeded:
		call.log.Info().Msg("the run succeeded")
		return nil
	case lease.Interrupted:
		failure = fmt.Errorf(`the run was interrupted on %s, and a triggered run is not repeated; "leaderexec `+
			`status" with the Lease's name says why`, run.By)
	default:
		failure = fmt.Errorf("the run failed with status %d; its output is in the log of %s", run.Exit, run.By)
	}
	return failWith(asker.Exit(), failure)
}
