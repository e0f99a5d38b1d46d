package postgres

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"leaderexec/lock/lease"
)

// Watches use LISTEN and NOTIFY. Any user of the database can send and receive notifications, so a
// notification only names a Lease, and the watcher then reads the row.

// A watcher collects the changes for one call of [Store.Watch].
type watcher struct {
	// filter selects the Leases to watch. An empty namespace or name matches all.
	filter key
	// pending holds the changes that have not been reported yet. A value is the Record if this
	// process wrote it, or nil if the row must be read. The session's mutex guards the map.
	pending map[key]*lease.Record
	// wake receives a value when a change is pending, and is closed when the connection ends.
	wake chan struct{}
}

func newWatcher(filter key) *watcher {
	return &watcher{filter: filter, pending: map[key]*lease.Record{}, wake: make(chan struct{}, 1)}
}

func (w *watcher) matches(at key) bool {
	namespaceMatches := w.filter.Namespace == "" || w.filter.Namespace == at.Namespace
	nameMatches := w.filter.Name == "" || w.filter.Name == at.Name
	return namespaceMatches && nameMatches
}

// add records a change and wakes the watcher.
func (w *watcher) add(at key, written *lease.Record) {
	// A pending read is kept, because its notification may be about a later write than this one.
	earlier, isPending := w.pending[at]
	readIsPending := isPending && earlier == nil
	if !readIsPending {
		w.pending[at] = written
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Watch implements [lease.Store].
func (s *Store) Watch(ctx context.Context, name string, report func(lease.Record)) error {
	w := newWatcher(key{Namespace: s.namespace, Name: name})
	defer s.session.unsubscribe(w)
	answer := s.session.do(ctx, request{operation: listening, watcher: w})
	if errors.Is(answer.err, errPooled) {
		return answer.err
	}
	if answer.err != nil {
		return s.recordResult(watching, name, answer.err)
	}
	if err := s.reportExisting(ctx, name, report); err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case _, connected := <-w.wake:
			if !connected {
				return errConnectionEnded
			}
		}
		if err := s.reportChanges(ctx, s.session.takePending(w), report); err != nil {
			return err
		}
	}
}

// reportExisting reports the named Lease if it exists, or all Leases if name is empty.
func (s *Store) reportExisting(ctx context.Context, name string, report func(lease.Record)) error {
	if name == "" {
		return s.List(ctx, report)
	}
	r, err := s.Get(ctx, name)
	if err == nil && r.Exists() {
		report(r)
	}
	return err
}

// reportChanges reports a watcher's pending changes. After a read has failed, it reports only
// those that need no read.
func (s *Store) reportChanges(ctx context.Context, changes map[key]*lease.Record, report func(lease.Record)) error {
	var readErr error
	for at, written := range changes {
		if written != nil {
			report(s.forCaller(*written))
			continue
		}
		if readErr != nil {
			continue
		}
		var r lease.Record
		r, readErr = s.get(ctx, at)
		if readErr == nil {
			report(r)
		}
	}
	return readErr
}

// onNotification handles a NOTIFY. It ignores those from this connection, whose writes are passed
// to the watchers once they are acknowledged.
func (s *session) onNotification(c *pgconn.PgConn, n *pgconn.Notification) {
	namespace, name, _ := strings.Cut(n.Payload, "/")
	if name != "" && n.PID != c.PID() {
		s.notifyWatchers(key{Namespace: namespace, Name: name}, nil)
	}
}

// notifyWatchers passes on a change. written is nil if the watchers must read the row.
func (s *session) notifyWatchers(at key, written *lease.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.watchers {
		if w.matches(at) {
			w.add(at, written)
		}
	}
}

func (s *session) takePending(w *watcher) map[key]*lease.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes := maps.Clone(w.pending)
	clear(w.pending)
	return changes
}

// subscribe answers a request to listen. The connection must be listening already.
func (s *session) subscribe(r *request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.ctx.Err() == nil { // Otherwise Watch may have returned, and would never unsubscribe.
		s.watchers[r.watcher] = true
	}
	r.reply <- reply{}
}

func (s *session) unsubscribe(w *watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.watchers, w)
}

func (s *session) endWatches() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.watchers {
		close(w.wake)
	}
	clear(s.watchers)
}
