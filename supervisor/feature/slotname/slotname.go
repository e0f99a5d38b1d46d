// Package slotname refuses a plain run on a Lease that is one of another Lease's slots.
// Such a run would exclude that slot only, and so could overlap a run on the whole pool.
package slotname

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// Refuse reads each possible pool before the attempt. It gives a failing server the given time.
func Refuse(attempt supervisor.Attempt, plan *supervisor.Plan, patience time.Duration) supervisor.Attempt {
	names := plan.Election.Elector.Names()
	return func(first ...election.Feature) supervisor.Result {
		for _, pool := range lease.PossiblePools(names) {
			_, err := plan.Edit(pool, patience, func(v election.View) edit.Step { return edit.Finish(check(v.Record, names)) })
			// Most such names, like pr-12, are no slots, and their Roles need not cover the shorter name.
			// Any other refusal applies to the attempt as well, which reports it for the right Lease.
			if err != nil && !errors.Is(err, lease.ErrRefused) {
				return supervisor.ResultOf(err)
			}
		}
		return attempt(first...)
	}
}

func check(pool lease.Record, names []string) error {
	for _, slot := range lease.SlotNames(pool.Name, pool.SlotCount()) {
		if slices.Contains(names, slot) {
			return fmt.Errorf("the Lease %q is a slot of %q, and a run on it alone would not exclude that; use --lease %s --slots %d, or choose another name",
				slot, pool.Name, pool.Name, pool.SlotCount())
		}
	}
	return nil
}
