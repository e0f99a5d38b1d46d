package supervisor

import (
	"context"
	"slices"
	"sync"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// An Event is news for observers. Its Kind says which fields are set.
type Event struct {
	Kind EventKind
	At   time.Time

	Lease          string
	Record         lease.Record
	LiveUntil      clock.Instant
	Held           election.Holding
	StopAt, KillAt clock.Instant
	// Leads reports whether the term is still within its deadline, however late the Event is read.
	Leads          func() bool
	Healthy, Ready bool
	Unready        string
	Place          string
	Took           time.Duration
	Err            error
	Reason         lease.Reason
	Exit           int
	Faulty         bool
	Schedule       calendar.Schedule
	Since          time.Time
}

// An EventKind says what happened.
type EventKind uint8

// The kinds of Event, each with the fields that it sets.
const (
	StandingBy    EventKind = iota // Healthy, which only a warm job is not at first
	LeaseSeen                      // Lease, Record, LiveUntil, Unready, Place
	NewHolder                      // Lease, Record
	TermBegan                      // Held, Leads, StopAt, KillAt, Healthy, Ready
	DeadlineMoved                  // StopAt, KillAt
	Renewal                        // Took, Err
	HealthChanged                  // Healthy, Ready
	Serving                        // Held, Leads; the job runs, is ready, and has been healthy
	NotServing                     // It is no longer ready.
	ProofIsLate
	Stopping
	TermEnded      // Held, lease.Reason, Exit, Faulty
	TroubleChanged // Err: why a standby's requests fail, or nil
	Scheduled      // Schedule, and Since when it is in use
)

// queueLength bounds what a slow Observer can cost. Its oldest events are dropped.
const queueLength = 256

// An Observer watches, and can delay nothing.
type Observer struct {
	kinds []EventKind
	watch func(context.Context, <-chan Event)
	mu    sync.Mutex
	queue chan Event
	ended bool
}

// NewObserver has watch read the given kinds of Event. When the channel closes,
// watch should finish its work and return; when the context is done, just return.
func NewObserver(watch func(context.Context, <-chan Event), kinds ...EventKind) *Observer {
	return &Observer{kinds: kinds, watch: watch, queue: make(chan Event, queueLength)}
}

// Observers all hear the same events.
type Observers []*Observer

// Run returns when all of them have.
func (all Observers) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, o := range all {
		running.Go(func() { o.watch(ctx, o.queue) })
	}
	running.Wait()
}

// Close tells them that no more events will come.
func (all Observers) Close() {
	for _, o := range all {
		o.mu.Lock()
		o.ended = true
		close(o.queue)
		o.mu.Unlock()
	}
}

func (all Observers) publish(event Event) {
	for _, o := range all {
		if slices.Contains(o.kinds, event.Kind) {
			event.At = time.Now()
			o.offer(event)
		}
	}
}

func (o *Observer) offer(event Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for !o.ended {
		select {
		case o.queue <- event:
			return
		default:
		}
		select {
		case <-o.queue:
		default:
		}
	}
}
