package supervisor

import (
	"context"
	"slices"
	"sync"
	"time"
)

// eventQueueLength bounds the memory that a slow Observer can use.
const eventQueueLength = 256

// An Observer receives events, and can delay nothing. If it falls behind, it loses its oldest events.
type Observer struct {
	// Kinds selects the events that it receives.
	Kinds []EventKind
	// Run reads the events. When the channel closes, it should finish its work and return.
	// When the context is done, it should return immediately.
	Run func(ctx context.Context, s *Supervisor, events <-chan *Event)
}

// Publish sends the event to each observer that wants its kind. It never blocks, and any goroutine
// may call it.
func (s *Supervisor) Publish(event Event) {
	for _, queue := range s.queues {
		if slices.Contains(queue.observer.Kinds, event.Kind) {
			stamped := event
			stamped.At = time.Now()
			queue.push(&stamped)
		}
	}
}

// An eventQueue holds the events that one observer has not read yet.
type eventQueue struct {
	observer Observer
	// observerDone closes when the observer has returned.
	observerDone chan struct{}

	mu     sync.Mutex
	events chan *Event
	closed bool
}

func newEventQueue(observer Observer) *eventQueue {
	return &eventQueue{
		observer:     observer,
		observerDone: make(chan struct{}),
		events:       make(chan *Event, eventQueueLength),
	}
}

func (q *eventQueue) runObserver(ctx context.Context, s *Supervisor) {
	defer close(q.observerDone)
	q.observer.Run(ctx, s, q.events)
}

// push adds an event, and drops the oldest one if the queue is full.
func (q *eventQueue) push(event *Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return
	}
	if len(q.events) == cap(q.events) {
		select {
		case <-q.events:
		default: // The observer has emptied the queue meanwhile.
		}
	}
	q.events <- event // There is room, because senders hold the mutex.
}

func (q *eventQueue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	close(q.events)
}
