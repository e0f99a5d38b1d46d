package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"syscall"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/trigger"
	"leaderexec/lock/lease"
	"leaderexec/signals"
	"leaderexec/supervisor"
)

func (call *invocation) trigger() error {
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	asker := &trigger.Asker{ID: rand.Text()[:16], Limit: *call.Wait, Started: func(runner string) { call.log.Info().Msgf("the run has started on %s", runner) }}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	subscription := signals.Subscribe()
	go func() {
		for received := range subscription.C {
			if sig := received.(syscall.Signal); subscription.EndsStandby(sig) {
				cancel(exitError{status: signals.ExitStatus(sig)})
			}
		}
	}()
	editor := call.editor(where, *call.Wait)
	editor.Follows = true
	result, err := editor.Make(ctx, name, asker.Step)
	run := asker.Request
	switch {
	case ctx.Err() != nil:
		if _, failure := call.edit(where, name, 0, asker.Withdraw); failure != nil {
			call.log.Error().Msgf("the request could not be taken back, so it may still run: %v", failure)
		} else if asker.Request.Result == lease.Started {
			call.log.Info().Msgf("the run goes on; to stop it, use: leaderexec step-down %s", name)
		}
		return context.Cause(ctx)
	case errors.Is(err, trigger.ErrNoSchedule) && !result.Record.Exists():
		return where.MissingLeaseError(name)
	case errors.Is(err, trigger.ErrNoSchedule):
		return fmt.Errorf("no candidate has used Lease %q with --schedule or --crontab, so there is none to ask; run the command yourself, with --lease %[1]s", name)
	case errors.Is(err, election.ErrBusy):
		return exitError{call.BusyExit, err}
	case err != nil && result.Changed && !lease.Incurable(err):
		return exitError{supervisor.ExitFailure, fmt.Errorf("the run has been asked for, and its outcome is not known: %w", err)}
	case err != nil:
		return err
	case run.Result == lease.Succeeded:
		call.log.Info().Msg("the run succeeded")
		return nil
	case run.Result == lease.Interrupted:
		return exitError{asker.Exit(), fmt.Errorf("the run was cut short on %s, and is not tried again; its log says why", run.By)}
	}
	return exitError{asker.Exit(), fmt.Errorf("the run failed with status %d; its output is in the log of %s", run.Exit, run.By)}
}
