package cli

import (
	"errors"
	"fmt"
	"time"

	"leaderexec/internal/wiring"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/yield"
)

// stepDownNotice is how long step-down waits in silence.
const stepDownNotice = 15 * time.Second

func (call *invocation) stepDown() error {
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	switch result, err := call.endTerm(where, name, *call.Wait); {
	case errors.Is(err, election.ErrBusy):
		return exitError{call.BusyExit, fmt.Errorf("%w; it has been asked, so wait longer with --wait", err)}
	case err != nil || result.Waited:
		return err
	case result.Record.SlotCount() > 0:
		call.log.Warn().Msgf("no plain run holds Lease %q; to end a slot's term, name it, as in %[1]s-0", name)
	case result.Record.Exists():
		call.log.Info().Msgf("nobody holds Lease %q in namespace %q", name, where.Namespace)
	default:
		where.WarnOfMissingLease(name)
	}
	return nil
}

// endTerm says whose it was, if there was one.
func (call *invocation) endTerm(where wiring.Place, name string, limit time.Duration) (edit.Result, error) {
	defer time.AfterFunc(stepDownNotice, func() {
		call.log.Info().Msgf("still waiting for the holder of Lease %q to release it; one that has died cannot, so its Lease must expire", name)
	}).Stop()
	holder, ask := "", yield.StepDown(limit, wiring.About(call.Message))
	result, err := call.edit(where, name, limit, func(v election.View) edit.Step {
		if holder == "" && v.Record.Spec.Holder != "" {
			holder = " of " + v.Record.Spec.Holder
		}
		return ask(v)
	})
	if err == nil && result.Waited {
		call.log.Info().Msgf("the term%s on Lease %q is over", holder, name)
	}
	return result, err
}
