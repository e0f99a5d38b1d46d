package postgres

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"leaderexec/lock/lease"
)

// A notification only names a Lease, which is then read: any user of the database can send one, and hear it.

// watchPatience bounds each request of a watch, since those hold up the connection.
const watchPatience = 5 * time.Second

type key struct{ namespace, name string }

// A watcher waits for changes. An empty part of its key matches all.
type watcher struct {
	key
	// changed is guarded by the session's lock. wake closes when the connection has gone.
	changed map[key]bool
	wake    chan struct{}
}

func (s *session) notify(payload string) {
	namespace, name, _ := strings.Cut(payload, "/")
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.watchers {
		if name != "" && (w.namespace == "" || w.namespace == namespace) && (w.name == "" || w.name == name) {
			w.changed[key{namespace, name}] = true
			select {
			case w.wake <- struct{}{}:
			default:
			}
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

func (s *session) subscribe(ctx context.Context, w *watcher) error {
	return s.inTurn(ctx, func(ctx context.Context) error {
		err := s.listen(ctx)
		if err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.watchers[w] = true
		}
		return err
	})
}

func (s *session) unsubscribe(w *watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.watchers, w)
}

func (s *session) takeChanges(w *watcher) []key {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(w.changed)
	return slices.Collect(maps.Keys(w.changed))
}

// Watch implements [lease.Store].
func (s *Store) Watch(ctx context.Context, name string, report func(lease.Record)) error {
	// Ending a watch must not cut a statement short, which would cost the connection.
	request := func(do func(context.Context) error) error {
		patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), watchPatience)
		defer cancel()
		return do(patient)
	}
	read := func(at key, evenIfMissing bool) error {
		return request(func(ctx context.Context) error {
			r, err := s.get(ctx, at)
			if err == nil && (r.Exists() || evenIfMissing) {
				report(r)
			}
			return err
		})
	}
	w := &watcher{key{s.namespace, name}, map[key]bool{}, make(chan struct{}, 1)}
	defer s.session.unsubscribe(w)
	err := request(func(ctx context.Context) error { return s.session.subscribe(ctx, w) })
	switch {
	case errors.Is(err, errPooled):
	case err != nil:
		err = s.classify(watching, name, err)
	case name == "":
		err = request(func(ctx context.Context) error { return s.List(ctx, report) })
	default:
		err = read(w.key, false)
	}
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case _, open := <-w.wake:
			if !open {
				return errors.New("the connection to the database has ended")
			}
		}
		for _, at := range s.session.takeChanges(w) {
			if err == nil {
				err = read(at, true)
			}
		}
	}
	return err
}
