package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"leaderexec/lock/lease"
)

// lookEvery is for people who watch all Leases. No election waits for it.
const lookEvery = 500 * time.Millisecond

type lister interface {
	List(context.Context, func(lease.Record)) error
}

// follow reports what differs from one listing to the next.
func follow(ctx context.Context, all lister, report func(lease.Record)) error {
	type key struct{ namespace, name string }
	for last := map[key]uint64{}; ; {
		now := map[key]uint64{}
		err := all.List(ctx, func(r lease.Record) {
			if now[key{r.Namespace, r.Name}] = r.Version; last[key{r.Namespace, r.Name}] != r.Version {
				report(r)
			}
		})
		if err != nil {
			return err
		}
		for gone := range last {
			if now[gone] == 0 {
				report(lease.Record{Namespace: gone.namespace, Name: gone.name})
			}
		}
		last = now
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lookEvery):
		}
	}
}

// Namespaces reads the Leases of a directory, and of the namespaces that are its subdirectories.
type Namespaces struct {
	Dir string
	// Default is the namespace of Dir itself.
	Default string
}

// List is as for a [lease.Store].
func (n Namespaces) List(ctx context.Context, report func(lease.Record)) error {
	list := func(namespace, dir string) error {
		return NewStore(dir).List(ctx, func(r lease.Record) {
			r.Namespace = namespace
			report(r)
		})
	}
	err := list(n.Default, n.Dir)
	entries, _ := os.ReadDir(n.Dir)
	for _, entry := range entries {
		if entry.IsDir() && entry.Name()[0] != '.' && entry.Name() != "lost+found" {
			err = errors.Join(err, list(entry.Name(), filepath.Join(n.Dir, entry.Name())))
		}
	}
	return err
}

// Watch reports every Record, whatever the name.
func (n Namespaces) Watch(ctx context.Context, _ string, report func(lease.Record)) error {
	return follow(ctx, n, report)
}
