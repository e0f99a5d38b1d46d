package cli

import (
	"errors"
	"fmt"

	"leaderexec/lock/election"
	"leaderexec/lock/yield"
)

func (call *invocation) stepDown() error {
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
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
