package prune

import (
	"context"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/lock/pause"
)

// barTime is how long slots are kept from starting if the deletion breaks off.
const barTime = time.Minute

// Delete fails with [lease.ErrConflict] for a Lease that has been used since it was read.
//
// A slot's job starts without a write to NAME, and is safe only while NAME declares it. So NAME
// is paused first: then any job that has started is seen, and no other starts before the deletion.
func Delete(ctx context.Context, store lease.Store, r lease.Record, about lease.About) error {
	if r.SlotCount() == 0 {
		return store.Delete(ctx, r)
	}
	now, next := time.Now(), lease.Editable(r)
	pause.Pause{Since: now.UnixMilli(), Until: now.Add(barTime).UnixMilli(), About: about}.Write(next.Notes)
	paused, err := store.Swap(ctx, next)
	if err != nil {
		return err
	}
	for _, name := range lease.SlotNames(r.Name, r.SlotCount()) {
		slot, err := store.Get(ctx, name)
		if err == nil && slot.Tenure(lease.Usual) > 0 {
			err = lease.ErrConflict
		}
		if err != nil {
			paused.Notes = r.Notes
			_, _ = store.Swap(ctx, paused) // If that fails, the pause runs out.
			return err
		}
	}
	return store.Delete(ctx, paused)
}
