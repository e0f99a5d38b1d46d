package local

import (
	"context"
	"time"

	"leaderexec/lock/lease"
)

// pollInterval applies only to people who watch all Leases. No election depends on it.
const pollInterval = 500 * time.Millisecond

type listFunc func(ctx context.Context, report func(lease.Record)) error

type key struct{ namespace, name string }

// poll lists the Leases repeatedly, and reports the differences from one listing to the next.
func poll(ctx context.Context, list listFunc, report func(lease.Record)) error {
	var versions map[key]uint64
	for {
		var err error
		versions, err = reportChanges(ctx, list, versions, report)
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// reportChanges lists the Leases once, reports those that differ from the previous versions, and
// returns the current versions.
func reportChanges(
	ctx context.Context, list listFunc, previous map[key]uint64, report func(lease.Record),
) (map[key]uint64, error) {
	current := map[key]uint64{}
	err := list(ctx, func(r lease.Record) {
		at := key{namespace: r.Namespace, name: r.Name}
		current[at] = r.Version
		if r.Version != previous[at] {
			report(r)
		}
	})
	if err != nil {
		return nil, err
	}
	for at := range previous {
		if current[at] == 0 { // It has been deleted.
			report(lease.Record{Namespace: at.namespace, Name: at.name})
		}
	}
	return current, nil
}
