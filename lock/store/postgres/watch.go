package postgres

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"leaderexec/lock/lease"
)

// A notification only names a Lease, which is then read: any user of the database can send one, and hear it.

// errPooled is incurable, so that the election polls instead.
var errPooled = lease.IncurableError{Err: errors.New("the database is behind a pooler such as PgBouncer, which may not pass notifications on; connect to the server itself for quick handovers")}

type key struct{ namespace, name string }

// A watcher waits for changes. An empty part of its key matches all.
type watcher struct {
	key
	// changed is guarded by the session's lock. It has the Record if this process wrote it, and nil if that must be read.
	changed map[key]*lease.Record
	// wake closes when the connection has gone.
	wake chan struct{}
}

// onNotification leaves out those of this connection's own writes, which are announced once they are acknowledged.
func (s *session) onNotification(c *pgconn.PgConn, n *pgconn.Notification) {
	if namespace, name, _ := strings.Cut(n.Payload, "/"); name != "" && n.PID != c.PID() {
		s.announce(key{namespace, name}, nil)
	}
}

func (s *session) announce(at key, written *lease.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.watchers {
		if (w.namespace != "" && w.namespace != at.namespace) || (w.name != "" && w.name != at.name) {
			continue
		}
		// A notification that has not been read yet may be about a later write.
		if earlier, pending := w.changed[at]; !pending || earlier != nil {
			w.changed[at] = written
		}
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

func (s *session) endWatches() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.watchers {
		close(w.wake)
	}
	clear(s.watchers)
}

// subscribe answers a request to listen, once the connection does.
func (s *session) subscribe(r *request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.ctx.Err() == nil { // Otherwise it may have unsubscribed already.
		s.watchers[r.watcher] = true
	}
	r.reply <- reply{}
}

func (s *session) unsubscribe(w *watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.watchers, w)
}

func (s *session) takeChanges(w *watcher) map[key]*lease.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(w.changed)
	return maps.Clone(w.changed)
}

// Watch implements [lease.Store].
func (s *Store) Watch(ctx context.Context, name string, report func(lease.Record)) error {
	read := func(at key, evenIfMissing bool) error {
		r, err := s.get(ctx, at)
		if err == nil && (r.Exists() || evenIfMissing) {
			report(r)
		}
		return err
	}
	w := &watcher{key{s.namespace, name}, map[key]*lease.Record{}, make(chan struct{}, 1)}
	defer s.session.unsubscribe(w)
	err := s.session.do(ctx, request{operation: listening, watcher: w}).err
	switch {
	case errors.Is(err, errPooled):
	case err != nil:
		err = s.classify(watching, name, err)
	case name == "":
		err = s.List(ctx, report)
	default:
		err = read(w.key, false)
	}
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case _, open := <-w.wake:
			if !open {
				return errConnectionEnded
			}
		}
		for at, written := range s.session.takeChanges(w) {
			if written != nil {
				report(s.present(*written))
			} else if err == nil {
				err = read(at, true)
			}
		}
	}
	return err
}
