package cli

import (
	"errors"
	"fmt"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/yield"
)

// stepDownNotice is how long step-down waits in silence.
const stepDownNotice = 15 * time.Second

func (call *invocation) stepDown() error {
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	defer time.AfterFunc(stepDownNotice, func() {
		call.log.Info().Msgf("still waiting for the holder of Lease %q to release it; one that has died cannot, so its Lease must expire", name)
	}).Stop()
	switch result, err := call.edit(where, name, *call.Wait, yield.StepDown(*call.Wait)); {
	case errors.Is(err, election.ErrBusy):
		return exitError{call.BusyExit, fmt.Errorf("%w; it has been asked, so wait longer with --wait", err)}
	case err != nil:
		return err
	case result.Waited:
		call.log.Info().Msgf("the term on Lease %q is over", name)
	case result.Record.Exists():
		call.log.Info().Msgf("nobody holds Lease %q in namespace %q", name, where.Namespace)
	default:
		where.WarnOfMissing(name)
	}
	return nil
}
