package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"leaderexec/internal/logging"
	"leaderexec/internal/wiring"
	"leaderexec/lock/election"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/nest"
	"leaderexec/supervisor/guard/keeper"
)

// This file handles a call from inside a job that already holds some of the Leases. See package nest.

// maxVisits ends a script that would otherwise lock itself again forever.
const maxVisits = 16

// outerTerms says which of the requested Leases the jobs around this process hold.
type outerTerms struct {
	held election.Holding
	// mutexes names the mutex of each of those jobs.
	mutexes []string
	// missing has the Leases that this process has to acquire itself.
	missing []string
}

// findOuterTerms fails if this call could not work inside the jobs around it.
func (run *commandRun) findOuterTerms() (outerTerms, error) {
	var found outerTerms
	// With --slots, the list has the slots and then the Lease itself, whose holder has every slot.
	for index, name := range run.Requirement().Uses() {
		if err := run.checkSlotAndWarm(name); err != nil {
			return found, err
		}
		outer, inside := run.nest.Inside(name)
		if !inside {
			found.missing = append(found.missing, name)
			continue
		}
		if err := run.checkCanShare(name, outer); err != nil {
			return found, err
		}
		found.mutexes = append(found.mutexes, outer.MutexName)
		found.held.Token = max(found.held.Token, outer.Token)
		found.held.Leases = append(found.held.Leases, election.HeldLease{Name: name})
		if run.Slots > 0 { // One slot is all that this call needs.
			found.held.Slot = index % run.Slots
			found.missing = nil
			break
		}
	}
	return found, nil
}

// checkSlotAndWarm fails if a job around this process blocks the Lease without holding all of it.
func (run *commandRun) checkSlotAndWarm(name string) error {
	if run.Slots == 0 && run.nest.InsideSlot(name) {
		return fmt.Errorf("cannot take all of Lease %q inside a job that has one of its slots, since each would "+
			"wait for the other; add --slots to this call, or remove it from the outer one", name)
	}
	if run.nest.InsideWarm(name) {
		// Before that job is activated, running would be unsafe. Afterwards, waiting would never end.
		return fmt.Errorf("cannot take Lease %q inside the --warm job that waits for it or holds it; "+
			"use another --lease", name)
	}
	return nil
}

// checkCanShare fails if this call's flags need a term of its own on a Lease that an outer job holds.
func (run *commandRun) checkCanShare(name string, outer nest.Outer) error {
	switch {
	case run.UsesHolds():
		return fmt.Errorf("cannot make or resume a hold on Lease %q inside a job that holds it; "+
			"give --hold to the outer leaderexec", name)
	case run.Warm:
		return fmt.Errorf("cannot stand by --warm for Lease %q inside a job that holds it; "+
			"give --warm to the outer leaderexec", name)
	case run.Scheduled:
		return fmt.Errorf("cannot run a --schedule on Lease %q inside a job that holds it; use another --lease", name)
	case !outer.SameKey:
		// Without a record, the command might run more than once. And waiting would never end.
		return fmt.Errorf("cannot keep a --once record on Lease %q inside a job that holds it; "+
			"use another --lease", name)
	}
	return nil
}

// lockMutexes waits until no other call for the same Leases runs in the jobs around this process.
func (run *commandRun) lockMutexes(outer outerTerms) error {
	// All callers lock in the same order, so that they cannot deadlock.
	mutexes := slices.Compact(slices.Sorted(slices.Values(outer.mutexes)))
	for _, mutex := range mutexes {
		lease := outer.held.Leases[0].Name
		err := nest.LockMutex(mutex, wiring.WaitLimit(&run.Job), func() {
			run.log.Info().Msgf("the enclosing job holds Lease %q; waiting for another call inside it to end", lease)
		})
		if errors.Is(err, os.ErrDeadlineExceeded) {
			why := fmt.Errorf("%w: another call inside this job is using Lease %q", election.ErrBusy, lease)
			return run.exitForBusy(why)
		}
		if err != nil {
			return fmt.Errorf("cannot coordinate with the other calls for Lease %q in this job: %w; "+
				"run in the network namespace of the outer leaderexec, or use another --lease", lease, err)
		}
	}
	return nil
}

// execUnderOuterTerm replaces this process with COMMAND, which the outer term then protects.
// It returns only if that fails.
func (run *commandRun) execUnderOuterTerm(held election.Holding) error {
	lease := held.Leases[len(held.Leases)-1].Name
	if nest.Visits() >= maxVisits {
		return fmt.Errorf("the command keeps calling leaderexec for Lease %q, which it already holds; "+
			"LEADER_LEASE has that form of the name, so have a script that locks itself test a variable of its own",
			lease)
	}
	for _, option := range run.HolderOnlyOptions() {
		run.log.Error().Msgf("%s is ignored inside a job that already holds the Lease; "+
			"give it to the outer leaderexec", option)
	}
	run.log.Info().Msgf("the enclosing job holds Lease %q, so the command runs under that term", lease)
	run.log.Flush(logging.FlushTimeout)

	env := run.nestedEnvironment(held)
	err := keeper.Launch(run.program.Path, run.program.Args, func(path string, args []string) error {
		return syscall.Exec(path, args, env)
	})
	status, err := run.program.ExplainExecError(err)
	return exitError{status: status, cause: err}
}

// nestedEnvironment describes the term that this call asked for, which need not be the innermost one.
func (run *commandRun) nestedEnvironment(held election.Holding) []string {
	variables := supervisor.HeldVariables(held)
	variables = append(variables, "LEADER_NAMESPACE="+run.process.Backend.Namespace, nest.VisitVariable())
	if run.Slots > 0 {
		variables = append(variables, supervisor.SlotVariable(held)...)
	}
	return supervisor.WithVariables(run.InheritedEnv(), variables...)
}
