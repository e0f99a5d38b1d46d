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
	// MaxNameLength is the length of the longest Lease name that fits in a file name.
	MaxNameLength = 255 - len(suffix)

	// maxConcurrentCalls limits the reads and writes in progress, since each occupies a thread.
	maxConcurrentCalls = 3
)

// A Store is a [lease.Store] in a directory, which the first write creates.
type Store struct {
	// TrustsRecords must be set if a Lease's record of earlier runs can cause a run to be skipped.
	// The Store then also refuses a file that another user may have planted.
	TrustsRecords bool

	dir string
	// hasRead and hasWritten are set once such a request has succeeded.
	hasRead, hasWritten atomic.Bool
	watcher             directoryWatcher
	// permits is a semaphore for maxConcurrentCalls.
	permits chan struct{}
}

// NewStore returns a Store without accessing the file system.
func NewStore(dir string) *Store {
	return &Store{dir: dir, permits: make(chan struct{}, maxConcurrentCalls)}
}

func (s *Store) acquirePermit(ctx context.Context) error {
	select {
	case s.permits <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) releasePermit() { <-s.permits }

// path returns the file for a Lease.
func (s *Store) path(name string) (string, error) {
	isPlainName := name == filepath.Base(name) && !strings.HasPrefix(name, ".")
	if !isPlainName || len(name) > MaxNameLength {
		return "", lease.IncurableError{Err: fmt.Errorf(
			"%q cannot name a file; choose a --lease of up to %d characters", name, MaxNameLength)}
	}
	return filepath.Join(s.dir, name+suffix), nil
}

// leaseName returns the name of the Lease in a file, if that is a Lease's file.
func leaseName(fileName string) (name string, isLease bool) {
	name, hasSuffix := strings.CutSuffix(fileName, suffix)
	return name, hasSuffix && name != "" && !strings.HasPrefix(name, ".")
}

// Get implements [lease.Store].
func (s *Store) Get(ctx context.Context, name string) (lease.Record, error) {
	if err := s.acquirePermit(ctx); err != nil {
		return lease.Record{}, err
	}
	defer s.releasePermit()
	record, err := s.load(name)
	if err != nil {
		return lease.Record{}, incurableUnless(s.hasRead.Load(), err)
	}
	s.hasRead.Store(true)
	return record, nil
}

func (s *Store) load(name string) (lease.Record, error) {
	path, err := s.path(name)
	if err != nil {
		return lease.Record{}, err
	}
	data, readErr := readFile(path)
	// Check after reading, or another user could create the directory in between.
	if err := s.checkOwners(path); err != nil {
		return lease.Record{}, err
	}
	if errors.Is(readErr, fs.ErrNotExist) {
		return lease.Record{Name: name}, nil
	}
	if readErr != nil {
		return lease.Record{}, fmt.Errorf("cannot read Lease %q: %w", name, withRemedy(readErr, path))
	}
	record, err := decode(name, data)
	if err != nil {
		return lease.Record{}, lease.Refused(fmt.Errorf(
			"%s is not a Lease file: %w; restore it, or remove it once no job that it guards is running", path, err))
	}
	return record, nil
}

// Swap implements [lease.Store].
func (s *Store) Swap(ctx context.Context, next lease.Record) (lease.Record, error) {
	if err := s.acquirePermit(ctx); err != nil {
		return lease.Record{}, err
	}
	defer s.releasePermit()
	path, err := s.path(next.Name)
	if err != nil {
		return lease.Record{}, err
	}
	data, err := encode(next, nextVersion(next.Version, time.Now()))
	if err == nil {
		err = replace(ctx, path, data, func() error { return s.checkUnchanged(next) })
	}
	if err != nil {
		return lease.Record{}, s.classifyWriteError(ctx, err, next.Name, path)
	}
	s.hasWritten.Store(true)
	return decode(next.Name, data)
}

// nextVersion is at least the wall clock in microseconds, so that versions keep growing even after
// the file has been deleted.
func nextVersion(current uint64, now time.Time) uint64 {
	micros := max(now.UnixMicro(), 0)
	return max(current+1, uint64(micros))
}

func (s *Store) classifyWriteError(ctx context.Context, err error, name, path string) error {
	if errors.Is(err, lease.ErrConflict) || ctx.Err() != nil {
		return err
	}
	if !errors.Is(err, lease.ErrRefused) { // A refusal has its remedy already.
		err = fmt.Errorf("cannot write Lease %q: %w", name, withRemedy(err, path))
	}
	return incurableUnless(s.hasWritten.Load(), err)
}

// Delete implements [lease.Store].
func (s *Store) Delete(ctx context.Context, r lease.Record) error {
	path, err := s.path(r.Name)
	if err == nil {
		err = replace(ctx, path, nil, func() error { return s.checkUnchanged(r) })
	}
	if err == nil || errors.Is(err, lease.ErrConflict) || errors.Is(err, lease.ErrRefused) {
		return err
	}
	return fmt.Errorf("cannot delete Lease %q: %w", r.Name, withRemedy(err, path))
}

// checkUnchanged fails with [lease.ErrConflict] if the file has changed since base was read. It
// compares the text as well as the version, since an edit by hand does not change the version.
func (s *Store) checkUnchanged(base lease.Record) error {
	current, err := s.load(base.Name)
	if err != nil {
		return err
	}
	wasEdited := base.Exists() && originalOf(base).text != originalOf(current).text
	if current.Version != base.Version || wasEdited {
		return lease.ErrConflict
	}
	return nil
}

// List implements [lease.Store]. It reports the readable files even if others cannot be read.
func (s *Store) List(_ context.Context, report func(lease.Record)) error {
	names, err := s.sortedNames()
	if err != nil {
		return err
	}
	var failures []error
	for _, name := range names {
		record, err := s.load(name)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		if record.Exists() {
			report(record)
		}
	}
	return errors.Join(failures...)
}

func (s *Store) sortedNames() ([]string, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, lease.IncurableError{Err: fmt.Errorf(
			"cannot list Leases: %w; give --local a directory that this user can read", err)}
	}
	var names []string
	for _, entry := range entries {
		if name, isLease := leaseName(entry.Name()); isLease {
			names = append(names, name)
		}
	}
	slices.Sort(names) // The suffix gives file names a different order.
	return names, nil
}
