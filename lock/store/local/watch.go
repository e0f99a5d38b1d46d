package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/fsnotify/fsnotify"

	"leaderexec/lock/lease"
)

// Watch implements [lease.Store].
func (s *Store) Watch(ctx context.Context, name string, report func(lease.Record)) error {
	if name == "" {
		return poll(ctx, s.List, report)
	}
	path, err := s.path(name)
	if err != nil {
		return err
	}
	changed, err := s.watcher.subscribe(path)
	if errors.Is(err, fs.ErrNotExist) {
		return err // This is temporary, since the first write creates the directory.
	}
	if err != nil {
		return lease.IncurableError{Err: fmt.Errorf("cannot watch %s with inotify: %w; "+
			"raise fs.inotify.max_user_instances and max_user_watches", s.dir, err)}
	}
	defer s.watcher.unsubscribe(changed)

	for first := true; ; first = false {
		record, err := s.loadWithPermit(ctx, name)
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

func (s *Store) loadWithPermit(ctx context.Context, name string) (lease.Record, error) {
	if err := s.acquirePermit(ctx); err != nil {
		return lease.Record{}, err
	}
	defer s.releasePermit()
	return s.load(name)
}

// A directoryWatcher shares one inotify instance among all the Leases of a Store, because by default
// a user gets only 128 instances.
type directoryWatcher struct {
	mu     sync.Mutex
	kernel *fsnotify.Watcher
	// subscribers maps each subscriber's channel to the path that it watches.
	subscribers map[chan struct{}]string
}

// subscribe returns a channel that receives a value when the file at path has changed. The channel
// is closed if the directory is removed or events are lost.
func (w *directoryWatcher) subscribe(path string) (chan struct{}, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	dir := filepath.Dir(path)
	if w.kernel == nil {
		kernel, err := fsnotify.NewWatcher()
		if err != nil {
			return nil, err
		}
		w.kernel = kernel
		w.subscribers = map[chan struct{}]string{}
		// This goroutine runs until the process exits, and is not joined. Stopping it means closing
		// the instance, which takes the kernel milliseconds and would delay every handover or exit.
		go w.dispatch(dir)
	}
	if err := w.kernel.Add(dir); err != nil {
		return nil, err
	}
	changed := make(chan struct{}, 1)
	w.subscribers[changed] = path
	return changed, nil
}

func (w *directoryWatcher) unsubscribe(changed chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.subscribers, changed)
}

func (w *directoryWatcher) dispatch(dir string) {
	for {
		select {
		case event := <-w.kernel.Events:
			if event.Name == dir { // The directory itself has changed, and may be gone.
				w.endSubscriptions()
			} else {
				w.notify(filepath.Clean(event.Name))
			}
		case <-w.kernel.Errors: // Events were lost.
			w.endSubscriptions()
		}
	}
}

func (w *directoryWatcher) notify(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for changed, watched := range w.subscribers {
		if watched != path {
			continue
		}
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

func (w *directoryWatcher) endSubscriptions() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for changed := range w.subscribers {
		close(changed)
	}
	clear(w.subscribers)
}
