package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"leaderexec/internal/config"
	"leaderexec/internal/wiring"
	"leaderexec/lock/feature/prune"
	"leaderexec/lock/lease"
)

// prune prints each name as it deletes that Lease. One that was asked for by name and has to stay is an error.
func (call *invocation) prune() error {
	var names []string
	for _, word := range call.Words {
		name, err := config.LeaseName(word)
		if err != nil {
			return fmt.Errorf("the Lease name %w", err)
		}
		names = append(names, name)
	}
	where, err := call.openAndLogIn()
	if err != nil {
		return err
	}
	all, err := scope{Place: where, source: where.Store}.read()
	if err != nil {
		return err
	}
	sweep, pruned, kept := prune.NewSweep(all, time.Now()), 0, false
	for _, r := range call.toPrune(all, names) {
		obstacle := sweep.Obstacle(r)
		if obstacle == "" && !call.DryRun {
			err = deleteUnused(where, r)
		}
		if errors.Is(err, lease.ErrConflict) {
			obstacle, err = "has just been used", nil
		}
		switch {
		case err != nil:
			return err
		case obstacle == "":
			pruned++
			err = printOut(r.Name+"\n", nil)
		case names != nil:
			kept = true
			call.log.Error().Msgf("Lease %q stays, because it %s", r.Name, obstacle)
		}
	}
	if call.DryRun {
		call.log.Info().Msgf("would delete %d of the %d Leases in namespace %q", pruned, len(all), where.Namespace)
	} else {
		call.log.Info().Msgf("deleted %d of the %d Leases in namespace %q", pruned, len(all), where.Namespace)
	}
	if kept {
		return exitError{status: 1}
	}
	return err
}

// deleteUnused fails with [lease.ErrConflict] for a Lease that has been used since it was read.
func deleteUnused(where wiring.Place, r lease.Record) error {
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	return where.Store.Delete(ctx, r)
}

func (call *invocation) toPrune(all []lease.Record, names []string) (chosen []lease.Record) {
	if names == nil {
		chosen = slices.DeleteFunc(slices.Clone(all), prune.Remembers)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if i := slices.IndexFunc(all, func(r lease.Record) bool { return r.Name == name }); i >= 0 {
			chosen = append(chosen, all[i])
		} else {
			call.log.Warn().Msgf("there is no Lease %q; check the name and --namespace", name)
		}
	}
	return slices.DeleteFunc(chosen, func(r lease.Record) bool {
		return call.Operation.OlderThan > 0 && time.Since(prune.LastUsed(r)) < call.Operation.OlderThan
	})
}
