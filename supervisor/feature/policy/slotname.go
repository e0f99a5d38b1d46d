package policy

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// RefuseSlotNames is for a run without --slots. It fails if one of the Leases is a slot of another
// Lease. Such a run would exclude only that slot, and so could overlap a run on the whole pool.
// A failing server is retried for the timeout.
func RefuseSlotNames(editor Editor, leases []string, timeout time.Duration) error {
	check := func(pool election.View) edit.Step { return edit.Finish(checkPool(pool.Record, leases)) }
	for _, pool := range lease.PossiblePools(leases) {
		_, err := editor.Edit(pool, timeout, check)
		// A refused read is ignored. Most names like pr-12 are not slots, and their Roles need not
		// cover the shorter name. Any other refusal also hits the attempt, which reports it for the
		// right Lease.
		if err != nil && !errors.Is(err, lease.ErrRefused) {
			return err
		}
	}
	return nil
}

func checkPool(pool lease.Record, leases []string) error {
	count := pool.SlotCount()
	for _, slot := range lease.SlotNames(pool.Name, count) {
		if slices.Contains(leases, slot) {
			return fmt.Errorf("the Lease %q is a slot of %q, and a run on it alone would not exclude that; "+
				"use --lease %s --slots %d, or choose another name", slot, pool.Name, pool.Name, count)
		}
	}
	return nil
}
