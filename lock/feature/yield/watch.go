package yield

import (
	"sync"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A Watch is the feature that notices requests to this process's terms, and passes them to the
// supervisor. Every candidate has one.
type Watch struct {
	election.Base
	// stored spares each renewal from parsing the annotation again.
	stored lease.Cache[Request]

	mu      sync.Mutex
	request Request
	// changed is nil until someone asks for it.
	changed chan struct{}
}

// Request returns the request to the current term, or the zero Request, and a channel that is
// closed when that is replaced. It may be called from any goroutine.
func (w *Watch) Request() (Request, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.request, w.changed
}

func (w *Watch) publish(request Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.request = request
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

func (w *Watch) isSteppingDown() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.request.Reason == lease.StepDown
}

// Waiting makes a candidate that polls read more often while the holder is about to release.
func (*Watch) Waiting(v election.View) election.Advice {
	if IsExpected(v) {
		return election.Advice{Read: election.ReadOften}
	}
	return election.Advice{}
}

// Acquiring removes the request to the previous term. Other features still find it in the View.
func (w *Watch) Acquiring(_ election.View, _ *lease.TermInfo, annotations lease.Annotations) {
	requestAnnotation.Delete(annotations)
	w.publish(Request{})
}

// Leading publishes each new request. A step-down is final, so no later request replaces it.
func (w *Watch) Leading(v election.View) lease.Amendment {
	if !v.Mine() || w.isSteppingDown() {
		return nil
	}
	changed := w.stored.Refresh(requestAnnotation, v.Record.Annotations)
	if !changed {
		return nil
	}
	if request, isPending := Pending(v); isPending {
		w.publish(request)
	}
	return nil
}
