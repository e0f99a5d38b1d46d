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
	if call.Operation.Force != "" {
		return call.forceStepDown(where, name)
	}
	result, err := call.endTerm(where, name, *call.Wait)
	if errors.Is(err, election.ErrBusy) {
		return failWith(call.BusyExit, explainBusy(err, where, result.View))
	}
	if err != nil || result.WasHeld {
		return err
	}
	call.reportNoTerm(where, name, result)
	return nil
}

func explainBusy(err error, where backend.Backend, v election.View) error {
	if yield.LooksSilent(v) {
		return fmt.Errorf("%w; the holder was asked to step down, but has stopped renewing. "+
			"%s", err, yield.ForceAdvice(v, where.Flags()))
	}
	return fmt.Errorf("%w; the holder was asked to step down, so wait longer with --wait", err)
}

// reportNoTerm explains that there was no term to end.
func (call *invocation) reportNoTerm(where backend.Backend, name string, result edit.Result) {
	switch {
	case result.Record.SlotCount() > 0:
		call.log.Warn().Msgf("no plain run holds Lease %q; to end a slot's term, name it, as in %[1]s-0", name)
	case result.Record.Exists():
		call.log.Info().Msgf("nobody holds Lease %q in namespace %q", name, where.Namespace)
	default:
		where.WarnOfMissingLease(name)
	}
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
	reportedSilence := false
	result, err := call.edit(where, name, limit, func(v election.View) edit.Step {
		if firstHolder == "" {
			firstHolder = v.Record.Spec.Holder
		}
		step := askToYield(v)
		// A wrong wall clock makes a live holder look silent, so it first gets time to renew.
		missedRenewals := v.Now.Mono.Sub(v.ChangedAt) >= 2*v.Term.RetryPeriod()
		if !step.Done && !reportedSilence && missedRenewals && yield.LooksSilent(v) {
			reportedSilence = true
			notice.Stop()
			call.log.Warn().Msgf("the holder of Lease %q has stopped renewing, so it may never answer. %s",
				name, yield.ForceAdvice(v, where.Flags()))
		}
		return step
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
