// Package local keeps Leases as files in a directory of one machine.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"leaderexec/lock/lease"
)

const (
	suffix = ".lease"
	// MaxNameLength leaves room for the suffix in a file name.
	MaxNameLength   = 255 - len(suffix)
	concurrentCalls = 3
)

// A Store is a [lease.Store] in a directory, which is made on the first write.
type Store struct {
	// TrustsRecords is set if what a Lease remembers may have a run skipped.
	TrustsRecords bool

	dir           string
	read, written atomic.Bool
	watchers      watchers
	// turns bounds the calls that are inside the file system, each of which takes a thread.
	turns chan struct{}
}

// NewStore touches nothing.
func NewStore(dir string) *Store {
	return &Store{dir: dir, turns: make(chan struct{}, concurrentCalls)}
}

// inTurn calls use once few enough others are under way.
func (s *Store) inTurn(ctx context.Context, use func() (lease.Record, error)) (lease.Record, error) {
	select {
	case s.turns <- struct{}{}:
		defer func() { <-s.turns }()
		return use()
	case <-ctx.Done():
		return lease.Record{}, ctx.Err()
	}
}

func (s *Store) path(name string) (string, error) {
	if len(name) > MaxNameLength || name != filepath.Base(name) || strings.HasPrefix(name, ".") {
		return "", lease.IncurableError{Err: fmt.Errorf("%q cannot name a file; choose a --lease of up to %d characters", name, MaxNameLength)}
	}
	return filepath.Join(s.dir, name+suffix), nil
}

// Get implements [lease.Store].
func (s *Store) Get(ctx context.Context, name string) (lease.Record, error) {
	return s.inTurn(ctx, func() (lease.Record, error) {
		record, err := s.load(name)
		return record, classify(&s.read, err)
	})
}

func (s *Store) load(name string) (lease.Record, error) {
	path, err := s.path(name)
	if err != nil {
		return lease.Record{}, err
	}
	data, err := readFile(path)
	// After the read, so that a directory made just before it is seen.
	if err := s.checkOwners(path); err != nil {
		return lease.Record{}, err
	}
	if errors.Is(err, fs.ErrNotExist) {
		return lease.Record{Name: name}, nil
	}
	if err != nil {
		return lease.Record{}, fmt.Errorf("cannot read Lease %q: %w", name, explain(err, path))
	}
	record, err := decode(name, data)
	if err != nil {
		return lease.Record{}, lease.Refused(fmt.Errorf("%s is not a Lease file: %w; restore it, or remove it once no job that it guards is running", path, err))
	}
	return record, nil
}

// Swap implements [lease.Store].
func (s *Store) Swap(ctx context.Context, next lease.Record) (lease.Record, error) {
	return s.inTurn(ctx, func() (lease.Record, error) { return s.swap(ctx, next) })
}

func (s *Store) swap(ctx context.Context, next lease.Record) (lease.Record, error) {
	path, err := s.path(next.Name)
	if err != nil {
		return lease.Record{}, err
	}
	// The wall clock keeps versions growing across a deletion.
	data, err := encode(next, max(next.Version+1, uint64(max(time.Now().UnixMicro(), 0))))
	if err == nil {
		err = replace(ctx, path, data, func() error { return s.unchanged(next) })
	}
	switch {
	case errors.Is(err, lease.ErrConflict), ctx.Err() != nil && err != nil:
		return lease.Record{}, err
	case err != nil && !errors.Is(err, lease.ErrRefused):
		err = fmt.Errorf("cannot write Lease %q: %w", next.Name, explain(err, path))
	}
	if err := classify(&s.written, err); err != nil {
		return lease.Record{}, err
	}
	return decode(next.Name, data)
}

// Delete implements [lease.Store].
func (s *Store) Delete(ctx context.Context, r lease.Record) error {
	path, err := s.path(r.Name)
	if err == nil {
		err = replace(ctx, path, nil, func() error { return s.unchanged(r) })
	}
	if err != nil && !errors.Is(err, lease.ErrConflict) && !errors.Is(err, lease.ErrRefused) {
		err = fmt.Errorf("cannot delete Lease %q: %w", r.Name, explain(err, path))
	}
	return err
}

// unchanged compares content as well, since an edit by hand keeps the version.
func (s *Store) unchanged(base lease.Record) error {
	current, err := s.load(base.Name)
	if err != nil {
		return err
	}
	was, _ := base.Original.(original)
	is, _ := current.Original.(original)
	if current.Version != base.Version || base.Exists() && was.text != is.text {
		return lease.ErrConflict
	}
	return nil
}

func leaseIn(file string) (name string, isLease bool) {
	name, isLease = strings.CutSuffix(file, suffix)
	return name, isLease && name != "" && !strings.HasPrefix(name, ".")
}

// List implements [lease.Store]. It reports the readable files even if others are not.
func (s *Store) List(_ context.Context, report func(lease.Record)) error {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return lease.IncurableError{Err: fmt.Errorf("cannot list Leases: %w; give --local a directory that this user can read", err)}
	}
	var names []string
	for _, entry := range entries {
		if name, ok := leaseIn(entry.Name()); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	var failures []error
	for _, name := range names {
		if record, err := s.load(name); err != nil {
			failures = append(failures, err)
		} else if record.Exists() {
			report(record)
		}
	}
	return errors.Join(failures...)
}
