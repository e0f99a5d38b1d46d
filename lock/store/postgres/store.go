// Package postgres keeps Leases in a PostgreSQL table. It takes no advisory lock: that would die with its session, and the job does not.
//
// Read store.go first, then session.go and batch.go, which share one connection among all of a process's jobs.
// failover.go has the wait after a promotion.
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

// A Store is a [lease.Store] for one namespace. One for all of them can only list and watch.
type Store struct {
	namespace string
	address   *Address
	session   *session
	// longest is the longest duration that its user's terms state, or that any Lease which it has read has stated.
	longest atomic.Int64
	// worked has each kind of request that has succeeded.
	worked sync.Map
}

// NewStore makes no request. Complain logs an error, and must not block.
func NewStore(address *Address, namespace string, complain func(string)) *Store {
	s := &Store{namespace: namespace, address: address, session: newSession(address, complain)}
	return s.For(lease.Usual)
}

// For returns the Store for a candidate whose terms state the given duration. They all share one connection.
func (s *Store) For(duration time.Duration) *Store {
	other := &Store{namespace: s.namespace, address: s.address, session: s.session}
	other.longest.Store(int64(duration))
	return other
}

// Everywhere returns the Store for all namespaces.
func (s *Store) Everywhere() *Store { return &Store{address: s.address, session: s.session} }

// Close ends the connection.
func (s *Store) Close() { s.session.close() }

// OwnAddress is this host's on the route to the server. Call it only once a request has been answered.
func (s *Store) OwnAddress() string {
	if own := s.session.own.Load(); own != nil {
		return own.IP.String()
	}
	return "127.0.0.1" // The server is on this host, behind a socket.
}

// Get implements [lease.Store].
func (s *Store) Get(ctx context.Context, name string) (lease.Record, error) {
	return s.get(ctx, key{s.namespace, name})
}

// get never returns a write of this process that a failover could lose, because its caller would take that for an acknowledgement.
// If the row may be one, it first writes the row again unchanged: an acknowledged commit covers all earlier ones.
func (s *Store) get(ctx context.Context, at key) (lease.Record, error) {
	for {
		r := lease.Record{Namespace: at.namespace, Name: at.name}
		read := s.session.do(ctx, request{operation: getting, change: change{Namespace: at.namespace, Name: at.name}})
		if read.records != nil {
			r = read.records[0]
			r.Notes = maps.Clone(r.Notes) // Others in the batch may have read the same row.
		}
		err := read.err
		if read.unconfirmed {
			confirmation := s.newWrite(updating, r, at.namespace)
			confirmation.Confirms = true
			_, err = s.write(ctx, confirmation)
		}
		if err == nil {
			s.noteDuration(r)
			return s.present(r), s.classify(reading, at.name, nil)
		}
		if !errors.Is(err, lease.ErrConflict) {
			return lease.Record{}, s.classify(reading, at.name, err)
		}
	}
}

// present prepares a Record that has been read for the caller.
func (s *Store) present(r lease.Record) lease.Record {
	if s.namespace != "" {
		r.Namespace = ""
	}
	if r.Exists() {
		r.Original = originalOf(r)
	}
	return r
}

func (s *Store) newWrite(o operation, r lease.Record, namespace string) request {
	return request{operation: o, record: lease.Editable(r), change: change{
		Namespace: namespace, Name: r.Name, Base: r.Version, Epoch: s.session.known.now().server,
		Holder: r.Spec.Holder, Seconds: r.Spec.Seconds, Acquired: r.Spec.Acquired, Renewed: r.Spec.Renewed, Transitions: r.Spec.Transitions,
		Notes: string(lease.Encode(r.Notes)),
	}}
}

// Swap implements [lease.Store]. It refuses to begin a term before [Store.TrustedFrom].
func (s *Store) Swap(ctx context.Context, next lease.Record) (lease.Record, error) {
	if err := s.learnEpoch(ctx, next.Name); err != nil {
		return lease.Record{}, err
	}
	known := s.session.known.now()
	if wait := known.trustedFrom(s.lostDuration()).Sub(clock.Now()); wait > 0 && beginsTerm(next) {
		return lease.Record{}, fmt.Errorf("the database has failed over and may have lost a term, so Lease %q is free only in %v", next.Name, wait.Round(time.Second))
	}
	wanted := s.newWrite(inserting, next, s.namespace)
	wanted.Epoch = known.server // The one for which the wait was judged.
	if next.Exists() {
		wanted.operation = updating
	}
	version, err := s.write(ctx, wanted)
	if err := s.classify(writing, next.Name, err); err != nil {
		return lease.Record{}, err
	}
	if news, due := s.session.known.takeStamp(s.lostDuration()); due {
		// A stamp only spares later processes a wait, so nobody waits for the reply.
		s.session.submit(context.Background(), request{operation: stamping, change: change{Epoch: news.epoch, Seconds: int32(news.age / time.Second)}})
	}
	stored := lease.Editable(next)
	stored.Version, stored.Original = version, originalOf(next)
	return stored, nil
}

// learnEpoch is for a write that no read has come before.
func (s *Store) learnEpoch(ctx context.Context, name string) error {
	if s.session.known.now().server != 0 {
		return nil
	}
	_, err := s.Get(ctx, name)
	return err
}

// A row is usually locked only while a rival commits, so the pause before another try starts short.
const (
	firstLockPause = time.Millisecond
	maxLockPause   = 500 * time.Millisecond
)

// write waits here for a row that is locked, since waiting in the server would hold up all other jobs.
func (s *Store) write(ctx context.Context, wanted request) (version uint64, err error) {
	for pause := firstLockPause; ; pause = min(2*pause, maxLockPause) {
		answer := s.session.do(ctx, wanted)
		if !errors.Is(answer.err, errRowLocked) {
			return answer.version, answer.err
		}
		// Stop while there is time to say why, or the caller would blame the connection.
		if deadline, limited := ctx.Deadline(); limited && time.Until(deadline) < 2*pause {
			return 0, errRowLocked
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return 0, errRowLocked
		}
	}
}

// Delete implements [lease.Store].
func (s *Store) Delete(ctx context.Context, r lease.Record) error {
	if err := s.learnEpoch(ctx, r.Name); err != nil {
		return err
	}
	_, err := s.write(ctx, s.newWrite(deleting, r, s.namespace))
	return s.classify(writing, r.Name, err)
}

// List implements [lease.Store].
func (s *Store) List(ctx context.Context, report func(lease.Record)) error {
	answer := s.session.do(ctx, request{operation: listing, change: change{Namespace: s.namespace}})
	for _, r := range answer.records {
		report(s.present(r))
	}
	return s.classify(reading, "", answer.err)
}
