package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A Store is a [lease.Store] for one namespace. A Store for all namespaces can only list and watch.
type Store struct {
	namespace string
	address   *Address
	session   *session
	// longestDuration is the longest lease duration that this Store knows of: its candidate's own,
	// or one stated by any Lease that it has read.
	longestDuration atomic.Int64
	// succeeded is the set of actions that have succeeded at least once.
	succeeded sync.Map
}

// NewStore returns a Store without connecting. The Store calls logError for problems that need a
// person's attention, and logError must not block.
func NewStore(address *Address, namespace string, logError func(string)) *Store {
	s := &Store{namespace: namespace, address: address, session: newSession(address, logError)}
	return s.For(lease.DefaultDuration)
}

// For returns a Store for a candidate whose terms state the given lease duration. It shares the
// connection of s.
func (s *Store) For(duration time.Duration) *Store {
	other := &Store{namespace: s.namespace, address: s.address, session: s.session}
	other.longestDuration.Store(int64(duration))
	return other
}

// Everywhere returns a Store for all namespaces. It shares the connection of s.
func (s *Store) Everywhere() *Store {
	return &Store{address: s.address, session: s.session}
}

// Close ends the connection, for every Store that shares it.
func (s *Store) Close() { s.session.close() }

// OwnAddress returns this host's IP address on the route to the server. Call it only after a
// request has been answered.
func (s *Store) OwnAddress() string {
	if local := s.session.localAddress.Load(); local != nil {
		return local.IP.String()
	}
	return "127.0.0.1" // The server is on this host, behind a Unix socket.
}

// Get implements [lease.Store].
func (s *Store) Get(ctx context.Context, name string) (lease.Record, error) {
	return s.get(ctx, key{namespace: s.namespace, name: name})
}

func (s *Store) get(ctx context.Context, at key) (lease.Record, error) {
	r, err := s.readConfirmed(ctx, at)
	for errors.Is(err, lease.ErrConflict) { // The row changed before it could be confirmed.
		r, err = s.readConfirmed(ctx, at)
	}
	if err := s.recordResult(reading, at.name, err); err != nil {
		return lease.Record{}, err
	}
	s.observeDuration(r)
	return s.forCaller(r), nil
}

// readConfirmed reads a row, but never returns a write of this process that a failover could still
// lose, because the election treats seeing its own write as an acknowledgement. If the row may hold
// such a write, it is first written again unchanged: an acknowledged commit covers all earlier ones.
func (s *Store) readConfirmed(ctx context.Context, at key) (lease.Record, error) {
	read := s.session.do(ctx, request{operation: getting, change: change{Namespace: at.namespace, Name: at.name}})
	if read.err != nil {
		return lease.Record{}, read.err
	}
	if len(read.records) == 0 {
		return lease.Record{Namespace: at.namespace, Name: at.name}, nil
	}
	r := read.records[0]
	r.Annotations = maps.Clone(r.Annotations) // Other requests in the batch may have read the same row.
	if !read.unconfirmed {
		return r, nil
	}
	confirmation := newWrite(updating, at.namespace, r, s.currentEpoch())
	confirmation.Confirms = true
	_, err := s.write(ctx, confirmation)
	return r, err
}

// forCaller converts a stored Record to the form that [lease.Store] specifies.
func (s *Store) forCaller(r lease.Record) lease.Record {
	if s.namespace != "" {
		r.Namespace = ""
	}
	if r.Exists() {
		r.Original = originalOf(r)
	}
	return r
}

// Swap implements [lease.Store]. It refuses to begin a term before [Store.TrustedFrom].
func (s *Store) Swap(ctx context.Context, next lease.Record) (lease.Record, error) {
	if err := s.ensureEpochKnown(ctx, next.Name); err != nil {
		return lease.Record{}, err
	}
	// The wait and the write use one snapshot. If another failover comes in between, the server
	// then refuses the write for having the wrong epoch.
	known := s.session.history.snapshot()
	wait := known.trustedFrom(s.lostTermDuration()).Sub(clock.Now())
	if wait > 0 && beginsTerm(next) {
		return lease.Record{}, fmt.Errorf(
			"the database has failed over and may have lost a term, so Lease %q is free only in %v",
			next.Name, wait.Round(time.Second))
	}
	op := inserting
	if next.Exists() {
		op = updating
	}
	version, err := s.write(ctx, newWrite(op, s.namespace, next, known.epoch))
	if err := s.recordResult(writing, next.Name, err); err != nil {
		return lease.Record{}, err
	}
	s.stampIfDue()

	stored := lease.Editable(next)
	stored.Version = version
	stored.Original = originalOf(next)
	return stored, nil
}

// Delete implements [lease.Store].
func (s *Store) Delete(ctx context.Context, r lease.Record) error {
	if err := s.ensureEpochKnown(ctx, r.Name); err != nil {
		return err
	}
	_, err := s.write(ctx, newWrite(deleting, s.namespace, r, s.currentEpoch()))
	return s.recordResult(writing, r.Name, err)
}

// List implements [lease.Store].
func (s *Store) List(ctx context.Context, report func(lease.Record)) error {
	answer := s.session.do(ctx, request{operation: listing, change: change{Namespace: s.namespace}})
	for _, r := range answer.records {
		report(s.forCaller(r))
	}
	return s.recordResult(reading, "", answer.err)
}

// ensureEpochKnown reads a Lease if this process has not read anything yet. Every write must state
// the server's epoch, and only reads report it.
func (s *Store) ensureEpochKnown(ctx context.Context, name string) error {
	if s.currentEpoch() != noEpoch {
		return nil
	}
	_, err := s.Get(ctx, name)
	return err
}

// A row is usually locked only while a rival commits, so the back-off starts short.
const (
	firstLockBackoff = time.Millisecond
	maxLockBackoff   = 500 * time.Millisecond
)

// write sends a write, and repeats it while its row is locked. It waits here because waiting in the
// server would block the connection for all other jobs.
func (s *Store) write(ctx context.Context, r request) (version uint64, err error) {
	for backoff := firstLockBackoff; ; backoff = min(2*backoff, maxLockBackoff) {
		answer := s.session.do(ctx, r)
		if !errors.Is(answer.err, errRowLocked) {
			return answer.version, answer.err
		}
		// Give up before the deadline, or the caller would see a timeout and blame the connection.
		deadline, hasDeadline := ctx.Deadline()
		if hasDeadline && time.Until(deadline) < 2*backoff {
			return 0, errRowLocked
		}
		select {
		case <-time.After(backoff):
		case <-ctx.Done():
			return 0, errRowLocked
		}
	}
}
