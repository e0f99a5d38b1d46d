package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"leaderexec/internal/backend"
	"leaderexec/lock/feature/prune"
	"leaderexec/lock/lease"
)

// prune carries out "leaderexec prune [NAME...]". It prints the name of each Lease as it deletes it.
// If a Lease was named and cannot be deleted, the exit status is 1.
func (call *invocation) prune() error {
	names, err := parseLeaseOperands(call.Words)
	if err != nil {
		return err
	}
	where, err := call.openAndLogIn()
	if err != nil {
		return err
	}
	all, err := scope{where: where, reader: where.Store}.read()
	if err != nil {
		return err
	}

	selection := prune.Selection{Names: names, OlderThan: call.Operation.OlderThan}
	verdicts, missing := prune.Decide(all, selection, time.Now())
	for _, name := range missing {
		call.log.Warn().Msgf("there is no Lease %q; check the name and --namespace", name)
	}
	deleted := 0
	var outcome error
	for _, verdict := range verdicts {
		record, obstacle := verdict.Record, verdict.Obstacle
		if obstacle == "" && !call.DryRun {
			obstacle, err = deleteIfUnchanged(where, record)
			if err != nil {
				return err
			}
		}
		switch {
		case obstacle == "":
			deleted++
			if err := writeStdout(record.Name + "\n"); err != nil {
				outcome = err
			}
		case len(names) > 0:
			call.log.Error().Msgf("Lease %q was not deleted, because it %s", record.Name, obstacle)
			if outcome == nil {
				outcome = exitError{status: exitUnsuccessful}
			}
		}
	}

	verb := "deleted"
	if call.DryRun {
		verb = "would delete"
	}
	call.log.Info().Msgf("%s %d of the %d Leases in namespace %q", verb, deleted, len(all), where.Namespace)
	return outcome
}

// parseLeaseOperands returns the valid names, sorted and without duplicates.
func parseLeaseOperands(words []string) ([]string, error) {
	var names []string
	for _, word := range words {
		name, err := parseLeaseOperand(word)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// deleteIfUnchanged deletes a Lease. If it has been written since it was read, it stays, and the
// obstacle says so in the same form as [prune.Sweep.Obstacle].
func deleteIfUnchanged(where backend.Backend, r lease.Record) (obstacle string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	err = where.Store.Delete(ctx, r)
	if errors.Is(err, lease.ErrConflict) {
		return "has just been used", nil
	}
	return "", err
}
