package postgres

import (
	"context"
	"sync"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres/trust"
)

// A Store is a [lease.Store] for one namespace. A Store for all namespaces can only list and watch.
type Store struct {
	namespace string
	address   *Address
	session   *session
	client    *trust.Client
	// restorePatience is how long after its last renewal a holder waits for a restore.
	restorePatience time.Duration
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
	other.client = trust.NewClient(link{store: other}, s.session.memory, duration)
	return other
}

// ForCandidate is like [Store.For], but also lets a holder spend part of its renew deadline on
// waiting for a restore. The rest is for creating the table again.
func (s *Store) ForCandidate(timing lease.Timing) *Store {
	other := s.For(timing.Stated().Lease)
	other.restorePatience = timing.Renew * 3 / 5
	return other
}

// Everywhere returns a Store for all namespaces. It shares the connection of s.
func (s *Store) Everywhere() *Store {
	all := &Store{address: s.address, session: s.session}
	return all.For(lease.DefaultDuration)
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
	return s.get(ctx, s.keyOf(name))
}

func (s *Store) get(ctx context.Context, at key) (lease.Record, error) {
	r, err := s.client.Get(ctx, at)
	return s.forCaller(r), err
}

func (s *Store) keyOf(name string) key { return key{Namespace: s.namespace, Name: name} }

// forCaller converts a stored Record to the form that [lease.Store] specifies.
func (s *Store) forCaller(r lease.Record) lease.Record {
	if s.namespace != "" {
		r.Namespace = ""
	}
	return trust.AsRead(r)
}

// Swap implements [lease.Store]. It refuses to begin a term before [Store.TrustedFrom].
func (s *Store) Swap(ctx context.Context, next lease.Record) (lease.Record, error) {
	return s.client.Swap(ctx, s.keyOf(next.Name), next)
}

// Delete implements [lease.Store].
func (s *Store) Delete(ctx context.Context, r lease.Record) error {
	return s.client.Delete(ctx, s.keyOf(r.Name), r)
}

// List implements [lease.Store].
func (s *Store) List(ctx context.Context, report func(lease.Record)) error {
	answer := s.session.do(ctx, request{operation: listing, change: change{Namespace: s.namespace}})
	for _, r := range answer.records {
		report(s.forCaller(r))
	}
	return s.recordResult(reading, "", answer.err)
}

// TrustedFrom returns the instant from which a term may begin after a failover. It does not block.
func (s *Store) TrustedFrom() clock.Instant { return s.client.TrustedFrom() }

// ExplainFailover says why terms wait for [Store.TrustedFrom]. It does not block.
func (s *Store) ExplainFailover() string {
	if s.session.memory.Epoch().IsStartTime() {
		return "The server refuses pg_current_wal_lsn(), so the first use and every restart count as a failover; " +
			"to avoid that, let this user call it and pg_walfile_name() (on Aurora, turn on logical replication)"
	}
	return "The server has been promoted, and nothing shows that this was long enough ago"
}
