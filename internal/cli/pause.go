package cli

import (
	"fmt"

	"leaderexec/internal/wiring"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/pause"
	"leaderexec/supervisor"
)

func (call *invocation) pause() error {
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	made, begin := false, pause.Begin(call.Operation.For, wiring.About(call.Message))
	result, err := call.edit(where, name, 0, func(v election.View) edit.Step {
		if !v.Record.Exists() && !made {
			if err := where.RefuseGroup(name); err != nil {
				return edit.Finish(err)
			}
			made = true
		}
		return begin(v)
	})
	if err != nil && result.Changed {
		return fmt.Errorf("the pause may not be in force: %w", err)
	} else if err != nil {
		return err
	}
	if made {
		call.log.Warn().Msgf("there was no Lease %q in namespace %q, so it has been made; if that name is wrong, unpause and prune it", name, where.Namespace)
	}
	call.log.Info().Msgf("Lease %q is %s", name, pause.Of(result.Record))
	switch running := result.Held(); {
	case running && result.Record.Spec.Holder != "" && !result.Current && result.Hold() == election.NoHold:
		return fmt.Errorf("it is %s, which is not leaderexec and does not heed a pause; stop that yourself", result.Record.Describe())
	case running && call.Operation.Now:
		_, err = call.endTerm(where, name, supervisor.Forever)
	case running:
		call.log.Info().Msgf("still running: it is %s; --now stops that too", result.Record.Describe())
	default:
		call.log.Info().Msg("nothing is running")
	}
	return err
}

func (call *invocation) unpause() error {
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	wasPaused := false
	switch result, err := call.edit(where, name, 0, func(v election.View) edit.Step {
		wasPaused = wasPaused || pause.Of(v.Record).InForce(v.Now.Wall)
		return pause.End(v)
	}); {
	case err != nil:
		return err
	case wasPaused:
		call.log.Info().Msgf("Lease %q is no longer paused", name)
	case result.Record.Exists():
		call.log.Info().Msgf("Lease %q was not paused", name)
	default:
		where.WarnOfMissing(name)
	}
	return nil
}
