package cli

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"leaderexec/internal/backend"
	"leaderexec/internal/wiring"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// pause carries out "leaderexec pause NAME". It stores the pause, and then reports whatever is still
// running on the Lease and its slots, or with --now stops it.
func (call *invocation) pause() error {
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	paused, err := call.beginPause(where, name)
	if err != nil {
		return err
	}
	running, err := findRunning(where, paused)
	if err != nil {
		return fmt.Errorf("its slots may still be running: %w", err)
	}
	if len(running) == 0 {
		call.log.Info().Msg("nothing is running")
		return nil
	}
	errs := make([]error, len(running))
	var holders sync.WaitGroup
	for i, record := range running {
		holders.Go(func() { errs[i] = call.reportOrStopHolder(where, record) })
	}
	holders.Wait()
	return cmp.Or(errs...)
}

// beginPause stores the pause, and returns the Lease. It creates a Lease that does not exist yet,
// unless the name looks like a mistake for an existing one.
func (call *invocation) beginPause(where backend.Backend, name string) (lease.Record, error) {
	begin := pause.Begin(call.Operation.For, wiring.About(call.Message))
	created := false
	result, err := call.edit(where, name, 0, func(v election.View) edit.Step {
		if !v.Record.Exists() && !created {
			if err := where.SuggestSimilarLease(name); err != nil {
				return edit.Finish(err)
			}
			created = true
		}
		return begin(v)
	})
	if outcomeIsUnknown(result, err) {
		return lease.Record{}, fmt.Errorf("the pause may not have taken effect: %w", err)
	}
	if err != nil {
		return lease.Record{}, err
	}
	if created {
		call.log.Warn().Msgf("there was no Lease %q in namespace %q, so it has been created; if that name is "+
			"wrong, unpause and prune it", name, where.Namespace)
	}
	call.log.Info().Msgf("Lease %q is %s", name, pause.Of(result.Record))
	return result.Record, nil
}

// findRunning returns those of a Lease's slots, and the Lease itself, that have a holder or a hold.
func findRunning(where backend.Backend, parent lease.Record) ([]lease.Record, error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	slots, err := where.ReadSlots(ctx, parent)
	if err != nil {
		return nil, err
	}
	var running []lease.Record
	for _, record := range append(slots, parent) {
		hasHolder := record.Tenure(lease.DefaultDuration) != 0
		holdEnd, _ := record.HoldEnds()
		if hasHolder || time.Now().Before(holdEnd) {
			running = append(running, record)
		}
	}
	return running, nil
}

// reportOrStopHolder deals with one Lease that is still held after the pause has begun.
func (call *invocation) reportOrStopHolder(where backend.Backend, r lease.Record) error {
	_, isHold := r.HoldEnds()
	_, isOurTerm := r.Term()
	if r.Spec.Holder != "" && !isOurTerm && !isHold {
		return fmt.Errorf("the holder of Lease %q, %s, is not leaderexec and does not respect a pause; "+
			"stop it yourself", r.Name, r.Spec.Holder)
	}
	if !call.Operation.Now {
		call.log.Info().Msgf("still running: Lease %q is %s; --now stops that too", r.Name, r.Describe())
		return nil
	}
	_, err := call.endTerm(where, r.Name, supervisor.Forever)
	return err
}

// unpause carries out "leaderexec unpause NAME".
func (call *invocation) unpause() error {
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	wasPaused := false
	result, err := call.edit(where, name, 0, func(v election.View) edit.Step {
		if pause.Of(v.Record).InForce(v.Now.Wall) {
			wasPaused = true
		}
		return pause.End(v)
	})
	if err != nil {
		return err
	}
	switch {
	case wasPaused:
		call.log.Info().Msgf("Lease %q is no longer paused", name)
	case result.Record.Exists():
		call.log.Info().Msgf("Lease %q was not paused", name)
	default:
		// If another Lease was meant, that one is still paused, so this must not look like success.
		if err := where.SuggestSimilarLease(name); err != nil {
			return err
		}
		call.log.Warn().Msg(where.ExplainMissingLease(name))
	}
	return nil
}
