package cli

import (
	"errors"
	"fmt"
	"time"

	"leaderexec/internal/backend"
	"leaderexec/internal/wiring"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/yield"
)

// stepDownNoticeDelay is how long step-down waits before it logs what it is waiting for.
const stepDownNoticeDelay = 15 * time.Second

// stepDown carries out "leaderexec step-down NAME".
func (call *invocation) stepDown() error {
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	result, err := call.endTerm(where, name, *call.Wait)
	if errors.Is(err, election.ErrBusy) {
		return failWith(call.BusyExit, fmt.Errorf("%w; it has been asked, so wait longer with --wait", err))
	}
	if err != nil || result.WasHeld {
		return err
	}
	// There was no term to end.
	switch {
	case result.Record.SlotCount() > 0:
		call.log.Warn().Msgf("no plain run holds Lease %q; to end a slot's term, name it, as in %[1]s-0", name)
	case result.Record.Exists():
		call.log.Info().Msgf("nobody holds Lease %q in namespace %q", name, where.Namespace)
	default:
		where.WarnOfMissingLease(name)
	}
	return nil
}

// endTerm asks the holder of a Lease to yield, and waits up to limit for its term to end.
// If there was a term, it logs whose it was.
func (call *invocation) endTerm(where backend.Backend, name string, limit time.Duration) (edit.Result, error) {
	notice := time.AfterFunc(stepDownNoticeDelay, func() {
		call.log.Info().Msgf("still waiting for the holder of Lease %q to release it; "+
			"one that has died cannot, so its Lease must expire", name)
	})
	defer notice.Stop()

	askToYield := yield.StepDown(limit, wiring.About(call.Message))
	firstHolder := ""
	result, err := call.edit(where, name, limit, func(v election.View) edit.Step {
		if firstHolder == "" {
			firstHolder = v.Record.Spec.Holder
		}
		return askToYield(v)
	})
	if err != nil || !result.WasHeld {
		return result, err
	}
	if firstHolder == "" {
		call.log.Info().Msgf("the term on Lease %q is over", name)
	} else {
		call.log.Info().Msgf("the term of %s on Lease %q is over", firstHolder, name)
	}
	return result, nil
}
