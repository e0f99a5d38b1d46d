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

	sweep := prune.NewSweep(all, time.Now())
	deleted := 0
	var outcome error
	for _, record := range call.selectForPruning(all, names) {
		obstacle := sweep.Obstacle(record)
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
			call.log.Error().Msgf("Lease %q stays, because it %s", record.Name, obstacle)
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

// selectForPruning returns the Leases that the operands and --older-than select, and warns of names
// that do not exist. Without names, it spares Leases that store keys, a schedule or a sequence.
func (call *invocation) selectForPruning(all []lease.Record, names []string) []lease.Record {
	var selected []lease.Record
	if len(names) == 0 {
		selected = slices.DeleteFunc(slices.Clone(all), prune.PreventsReruns)
	}
	for _, name := range names {
		i := slices.IndexFunc(all, func(r lease.Record) bool { return r.Name == name })
		if i < 0 {
			call.log.Warn().Msgf("there is no Lease %q; check the name and --namespace", name)
			continue
		}
		selected = append(selected, all[i])
	}
	if minAge := call.Operation.OlderThan; minAge > 0 {
		isRecent := func(r lease.Record) bool { return time.Since(prune.LastUsed(r)) < minAge }
		selected = slices.DeleteFunc(selected, isRecent)
	}
	return selected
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
