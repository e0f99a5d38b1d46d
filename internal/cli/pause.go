package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"leaderexec/internal/wiring"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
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
			if err := where.SuggestSimilarLease(name); err != nil {
				return edit.Finish(err)
			}
			made = true
		}
		return begin(v)
	})
	switch {
	case err != nil && result.Changed && !lease.Incurable(err):
		return fmt.Errorf("the pause may not be in force: %w", err)
	case err != nil:
		return err
	case made:
		call.log.Warn().Msgf("there was no Lease %q in namespace %q, so it has been made; if that name is wrong, unpause and prune it", name, where.Namespace)
	}
	call.log.Info().Msgf("Lease %q is %s", name, pause.Of(result.Record))
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	slots, err := where.ReadSlots(ctx, result.Record)
	if err != nil {
		return fmt.Errorf("its slots may still be running: %w", err)
	}
	running := slices.DeleteFunc(append(slots, result.Record), func(r lease.Record) bool {
		until, _ := r.HoldEnds()
		return r.Tenure(lease.Usual) == 0 && !time.Now().Before(until)
	})
	if len(running) == 0 {
		call.log.Info().Msg("nothing is running")
	}
	failures := make([]error, len(running))
	var stopping sync.WaitGroup
	for i, r := range running {
		stopping.Go(func() { failures[i] = call.pauseHolder(where, r) })
	}
	stopping.Wait()
	return cmp.Or(failures...)
}

func (call *invocation) pauseHolder(where wiring.Place, r lease.Record) (err error) {
	_, isHold := r.HoldEnds()
	switch _, ours := r.Term(); {
	case r.Spec.Holder != "" && !ours && !isHold:
		return fmt.Errorf("the holder of Lease %q, %s, is not leaderexec and does not heed a pause; stop it yourself", r.Name, r.Spec.Holder)
	case call.Operation.Now:
		_, err = call.endTerm(where, r.Name, supervisor.Forever)
	default:
		call.log.Info().Msgf("still running: Lease %q is %s; --now stops that too", r.Name, r.Describe())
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
		if err := where.SuggestSimilarLease(name); err != nil {
			return err
		}
		call.log.Warn().Msg(where.ExplainMissingLease(name))
	}
	return nil
}
