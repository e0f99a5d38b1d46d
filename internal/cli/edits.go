package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"leaderexec/lock"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/lock/queue"
	"leaderexec/lock/rollout"
	"leaderexec/lock/runs"
	"leaderexec/lock/schedule"
	"leaderexec/lock/yield"
)

// edit changes one Lease without acquiring it. It warns of the first failure, so that a wait for the server is explained.
func (call *invocation) edit(where Place, name string, patience time.Duration, change edit.Edit) (edit.Result, error) {
	var first sync.Once
	return edit.Editor{
		Link: lock.Link{Store: where.Store}, Timing: cmp.Or(call.Timing, lease.TimingFor(usualLease)), Hooks: Recorders, Patience: patience, Seed: rand.Uint64(),
		Failed: func(err error) { first.Do(func() { call.log.Warn().Msgf("%v; trying again", err) }) },
	}.Make(context.Background(), name, change)
}

// openNamed reads the Lease's name from the first word.
func (call *invocation) openNamed() (Place, string, error) {
	name, err := LeaseName(call.Words[0])
	if err != nil {
		return Place{}, "", fmt.Errorf("the Lease name %w", err)
	}
	call.Leases = []string{name}
	where, err := call.openAndLogIn()
	return where, name, err
}

func runStepDown(call *invocation) error {
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	switch result, err := call.edit(where, name, call.Wait, yield.StepDown(call.Wait)); {
	case errors.Is(err, election.ErrBusy):
		return exitError{call.BusyExit, fmt.Errorf("%w; it has been asked, so wait longer with --wait", err)}
	case err != nil:
		return err
	case result.Waited:
		call.log.Info().Msgf("the term on Lease %q is over", name)
	case result.Record.Exists():
		call.log.Info().Msgf("nobody holds Lease %q in namespace %q", name, where.Namespace)
	default:
		call.warnOfMissing(where, name)
	}
	return nil
}

func runForget(call *invocation) error {
	key, err := label(runs.MaxKeyLength)(call.Words[1]) // A key that --once refuses may be on the Lease all the same.
	if err != nil {
		return fmt.Errorf("the key %w", err)
	}
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	switch result, err := call.edit(where, name, 0, edit.Each(runs.Forget(key), schedule.Forget(key), rollout.Forget(key), queue.Forget(key))); {
	case err != nil:
		return err
	case result.Changed && strings.EqualFold(key, queue.SequenceName):
		call.log.Info().Msgf("any sequence may run on Lease %q again", name)
	case result.Changed:
		call.log.Info().Msgf("%q may run again", key)
	case result.Record.Exists():
		call.log.Warn().Msgf("Lease %q has no key %q, and no such revision; %q lists those it has", name, key, "leaderexec status -o wide "+name)
	default:
		call.warnOfMissing(where, name)
	}
	return nil
}
