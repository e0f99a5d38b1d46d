package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"leaderexec/lock/lease"

	"github.com/fsnotify/fsnotify"
)

// watchers shares one kernel watch among all Leases of a Store: a user gets
// only 128. It stays open, since closing one takes the kernel milliseconds.
type watchers struct {
	mu     sync.Mutex
	kernel *fsnotify.Watcher
	// byChannel maps each subscriber to its path. A closed channel means that the directory is gone.
	byChannel map[chan struct{}]string
}

// Watch implements [lease.Store].
func (s *Store) Watch(ctx context.Context, name string, report func(lease.Record)) error {
	if name == "" {
		return follow(ctx, s, report)
	}
	path, err := s.path(name)
	if err != nil {
		return err
	}
	changed, err := s.watchers.subscribe(path)
	if errors.Is(err, fs.ErrNotExist) {
		return err // The first write makes the directory.
	} else if err != nil {
		return lease.IncurableError{Err: fmt.Errorf("cannot watch %s with inotify: %w; raise fs.inotify.max_user_instances and max_user_watches", s.dir, err)}
	}
	defer s.watchers.unsubscribe(changed)
	for first := true; ; first = false {
		record, err := s.inTurn(ctx, func() (lease.Record, error) { return s.load(name) })
		if err != nil {
			return err
		}
		if record.Exists() || !first {
			report(record)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case _, watching := <-changed:
			if !watching {
				return errors.New("the watch of the directory ended")
			}
		}
	}
}

func (w *watchers) subscribe(path string) (chan struct{}, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	dir := filepath.Dir(path)
	if w.kernel == nil {
		kernel, err := fsnotify.NewWatcher()
		if err != nil {
			return nil, err
		}
		w.kernel, w.byChannel = kernel, map[chan struct{}]string{}
		go w.dispatch(dir)
	}
	if err := w.kernel.Add(dir); err != nil {
		return nil, err
	}
	changed := make(chan struct{}, 1)
	w.byChannel[changed] = path
	return changed, nil
}

func (w *watchers) unsubscribe(changed chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byChannel, changed)
}

func (w *watchers) dispatch(dir string) {
	for {
		select {
		case event := <-w.kernel.Events:
			w.wake(filepath.Clean(event.Name), event.Name == dir)
		case <-w.kernel.Errors:
			w.wake("", true) // Events were lost.
		}
	}
}

func (w *watchers) wake(path string, endAll bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for changed, watched := range w.byChannel {
		if endAll {
			close(changed)
			delete(w.byChannel, changed)
		} else if watched == path {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}
}
