package cli

import (
	"context"
	"fmt"

	"leaderexec/internal/backend"
	"leaderexec/internal/wiring"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// forceStepDown carries out "leaderexec step-down NAME --force HOLDER".
func (call *invocation) forceStepDown(where backend.Backend, name string) error {
	holder := call.Operation.Force
	force := yield.Force(holder, *call.Wait, wiring.About(call.Message))
	foundTerm := false
	result, err := call.edit(where, name, *call.Wait, func(v election.View) edit.Step {
		step := force(v)
		if !step.Done && !foundTerm {
			foundTerm = true
			call.log.Info().Msgf("watching whether %s still renews Lease %q", holder, name)
		}
		return step
	})
	switch {
	case outcomeIsUnknown(result, err) && result.RequestErr != nil:
		return fmt.Errorf("the Lease may or may not have been freed, so run this again: %w", err)
	case err != nil:
		return err
	case !foundTerm:
		return call.reportNothingToForce(where, name, result)
	}
	call.log.Info().Msgf("the term of %s on Lease %q is over", holder, name)
	if result.Record.Spec.Holder != "" {
		call.log.Info().Msgf("Lease %q is now %s", name, result.Record.Describe())
	}
	return nil
}

// reportNothingToForce fails if the holder has a slot of the Lease, since its waiters still wait.
func (call *invocation) reportNothingToForce(where backend.Backend, name string, result edit.Result) error {
	if slot := findSlotOf(where, result.Record, call.Operation.Force); slot != "" {
		return fmt.Errorf("%s holds the slot %q, and not Lease %q itself; name that slot", call.Operation.Force, slot, name)
	}
	call.reportNoTerm(where, name, result)
	if !result.Record.Exists() {
		call.log.Info().Msg("if the Lease was deleted, its waiters log what ends their wait")
	}
	return nil
}

// findSlotOf returns "" if the holder has no slot of the pool, or if the slots cannot be read.
func findSlotOf(where backend.Backend, pool lease.Record, holder string) string {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	slots, _ := where.ReadSlots(ctx, pool)
	for _, slot := range slots {
		if slot.Spec.Holder == holder {
			return slot.Name
		}
	}
	return ""
}
