package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"leaderexec/lock/lease"
)

// Namespaces reads the Leases of all namespaces: those in a directory, and those in each of its
// subdirectories.
type Namespaces struct {
	Dir string
	// Default is the namespace of the Leases in Dir itself.
	Default string
}

// List is like that of a [lease.Store], and sets each Record's Namespace.
func (n Namespaces) List(ctx context.Context, report func(lease.Record)) error {
	list := func(namespace, dir string) error {
		return NewStore(dir).List(ctx, func(r lease.Record) {
			r.Namespace = namespace
			report(r)
		})
	}
	err := list(n.Default, n.Dir)
	entries, _ := os.ReadDir(n.Dir) // The call above has reported any error.
	for _, entry := range entries {
		if isNamespace(entry) {
			listErr := list(entry.Name(), filepath.Join(n.Dir, entry.Name()))
			err = errors.Join(err, listErr)
		}
	}
	return err
}

func isNamespace(entry fs.DirEntry) bool {
	return entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && entry.Name() != "lost+found"
}

// Watch is like that of a [lease.Store], but ignores the name and reports every Record.
func (n Namespaces) Watch(ctx context.Context, _ string, report func(lease.Record)) error {
	return poll(ctx, n.List, report)
}
