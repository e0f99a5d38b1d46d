// Package postgres keeps Leases in a PostgreSQL table. It takes no advisory lock: that would die with its session, and the job does not.
package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A Store is a [lease.Store] for one namespace. One for all of them can only list and watch.
type Store struct {
	namespace string
	session   *session
	known     *knowledge
	// duration is the one that its user's terms state.
	duration time.Duration
	// worked has each kind of request that has succeeded.
	worked sync.Map
}

// NewStore makes no request.
func NewStore(address *Address, namespace string) *Store {
	return &Store{namespace: namespace, session: newSession(address), known: new(knowledge), duration: lease.Usual}
}

// For returns the Store for a candidate whose terms state the given duration. They all share one connection.
func (s *Store) For(duration time.Duration) *Store {
	return &Store{namespace: s.namespace, session: s.session, known: s.known, duration: duration}
}

// Everywhere returns the Store for all namespaces.
func (s *Store) Everywhere() *Store { return &Store{session: s.session, known: s.known} }

// Close ends the connection, if it is idle.
func (s *Store) Close() { s.session.close() }

// OwnAddress is this host's on the route to the server. Call it only once a request has been answered.
func (s *Store) OwnAddress() string {
	if own := s.session.own.Load(); own != nil {
		return own.IP.String()
	}
	return "127.0.0.1" // The server is on this host, behind a socket.
}

func number(text []byte) int64 {
	n, _ := strconv.ParseInt(string(text), 10, 64)
	return n
}

func decimal[N ~int32 | ~int64 | ~uint64](n N) string { return strconv.FormatInt(int64(n), 10) }

// decode takes a row with the columns.
func (s *Store) decode(values row) lease.Record {
	r := lease.Record{Name: string(values[1]), Version: uint64(max(number(values[2]), 1)), Spec: lease.Spec{
		Holder: string(values[3]), Seconds: int32(number(values[4])), Acquired: lease.Stamp(number(values[5])), Renewed: lease.Stamp(number(values[6])),
		Transitions: int32(number(values[7])),
	}}
	if s.namespace == "" {
		r.Namespace = string(values[0])
	}
	_ = json.Unmarshal(values[8], &r.Notes) // A note that is garbage reads as absent.
	r.Original = originalOf(r)
	return r
}

// Get implements [lease.Store].
func (s *Store) Get(ctx context.Context, name string) (lease.Record, error) {
	return s.get(ctx, key{s.namespace, name})
}

func (s *Store) get(ctx context.Context, at key) (lease.Record, error) {
	r := lease.Record{Name: at.name}
	if s.namespace == "" {
		r.Namespace = at.namespace
	}
	// The timelines are noted within the turn, so that an older answer cannot replace a newer one.
	err := s.session.inTurn(ctx, func(ctx context.Context) error {
		rows, err := s.session.run(ctx, readOne, at.namespace, at.name)
		if hasCode(err, undefinedTable) {
			if rows, err = s.session.run(ctx, readNothing); err == nil {
				s.known.learn(timeline(number(rows[0][0])), stamp{})
			}
			return err
		} else if err != nil {
			return err
		}
		s.known.learn(timeline(number(rows[0][0])), stamp{timeline(number(rows[0][1])), time.Duration(number(rows[0][2])) * time.Second})
		if values := rows[0][3:]; values[0] != nil {
			r = s.decode(values)
		}
		return nil
	})
	return r, s.classify(reading, at.name, err)
}

// Swap implements [lease.Store]. It refuses to begin a term before [Store.TrustedFrom].
func (s *Store) Swap(ctx context.Context, next lease.Record) (lease.Record, error) {
	if s.known.now().server == 0 {
		if _, err := s.Get(ctx, next.Name); err != nil {
			return lease.Record{}, err
		}
	}
	known := s.known.now()
	if wait := known.trustedFrom(s.lostDuration(next)).Sub(clock.Now()); wait > 0 && beginsTerm(next) {
		return lease.Record{}, fmt.Errorf("the database has failed over and may have lost a term, so Lease %q is free only in %v", next.Name, wait.Round(time.Second))
	}
	spec, statement := next.Spec, insert
	parameters := []string{
		s.namespace, next.Name, decimal(known.server),
		spec.Holder, decimal(spec.Seconds), decimal(spec.Acquired), decimal(spec.Renewed), decimal(spec.Transitions), string(lease.Encode(next.Notes)),
	}
	if next.Exists() {
		statement, parameters = update, append(parameters, decimal(next.Version))
	}
	version, err := s.write(ctx, next.Name, statement, parameters...)
	if err != nil {
		return lease.Record{}, err
	}
	if news, due := s.known.takeStamp(s.lostDuration(next)); due {
		go s.stampTable(news)
	}
	stored := lease.Editable(next)
	stored.Version, stored.Original = version, originalOf(next)
	return stored, nil
}

// write makes the table on first use.
func (s *Store) write(ctx context.Context, name, statement string, parameters ...string) (version uint64, err error) {
	rows, err := s.session.query(ctx, statement, parameters...)
	// Whoever loses the race to make it may not see it at once, since the server caches its absence.
	for hasCode(err, undefinedTable) {
		err = s.session.inTurn(ctx, func(ctx context.Context) error { return s.session.connection.Exec(ctx, schema).Close() })
		if err == nil || hasCode(err, madeByAnother...) {
			rows, err = s.session.query(ctx, statement, parameters...)
		}
	}
	if err := s.classify(writing, name, err); err != nil {
		return 0, err
	} else if len(rows) == 0 {
		return 0, lease.ErrConflict
	}
	return uint64(number(rows[0][0])), nil
}

// stampTable only spares later processes a wait, so it may fail.
func (s *Store) stampTable(news stamp) {
	ctx, cancel := context.WithTimeout(context.Background(), watchPatience)
	defer cancel()
	_, _ = s.session.query(ctx, stampTable, decimal(news.timeline), decimal(news.age/time.Second))
}

// Delete implements [lease.Store].
func (s *Store) Delete(ctx context.Context, r lease.Record) error {
	_, err := s.write(ctx, r.Name, remove, s.namespace, r.Name, decimal(r.Version))
	return err
}

// List implements [lease.Store].
func (s *Store) List(ctx context.Context, report func(lease.Record)) error {
	rows, err := s.session.query(ctx, readAll, s.namespace)
	if hasCode(err, undefinedTable) {
		return nil
	}
	for _, values := range rows {
		report(s.decode(values))
	}
	return s.classify(reading, "", err)
}
