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
	Leads               func() bool
	Unhealthy, NotReady bool
	Unready             string
	Place               string
	Took                time.Duration
	Err                 error
	Reason              lease.Reason
	Exit                int
	Faulty              bool
	Schedule            calendar.Schedule
	Since               time.Time
	Delay               time.Duration
	Leftover            Leftover
	Ride                election.Ride
}

// An EventKind says what happened.
type EventKind uint8

// The kinds of Event, each with the fields that it sets.
const (
	StandingBy    EventKind = iota
	LeaseSeen               // Lease, Record, LiveUntil, Unready, Place
	NewHolder               // Lease, Record
	TermBegan               // Held, Leads, StopAt, KillAt
	DeadlineMoved           // StopAt, KillAt
	Renewal                 // Took, Err
	JobWorks                // COMMAND has been started, or activated.
	ChecksChanged           // Unhealthy, NotReady
	ProofIsLate
	Stopping
	TermEnded      // Held, lease.Reason, Exit, Faulty
	TroubleChanged // Err: why a standby's requests fail, or nil
	Scheduled      // Schedule, Delay, and Since when it is in use
	LeftHeld       // Leftover
	RideChanged    // Ride
)

// queueLength bounds what a slow Observer can cost. Its oldest events are dropped.
const queueLength = 256

// An Observer watches, and can delay nothing.
type Observer struct {
	kinds []EventKind
	watch func(context.Context, <-chan *Event)
	mu    sync.Mutex
	queue chan *Event
	ended bool
}

// NewObserver has watch read the given kinds of Event. When the channel closes,
// watch should finish its work and return; when the context is done, just return.
func NewObserver(watch func(context.Context, <-chan *Event), kinds ...EventKind) *Observer {
	return &Observer{kinds: kinds, watch: watch, queue: make(chan *Event, queueLength)}
}

// Observers all hear the same events.
type Observers []*Observer

// Run returns when its watch does.
func (o *Observer) Run(ctx context.Context) { o.watch(ctx, o.queue) }

// Close tells it that no more events will come.
func (o *Observer) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ended = true
	close(o.queue)
}

// Publish never blocks.
func (all Observers) Publish(event Event) {
	for _, o := range all {
		if slices.Contains(o.kinds, event.Kind) {
			stamped := event
			stamped.At = time.Now()
			o.offer(&stamped)
		}
	}
}

func (o *Observer) offer(event *Event) {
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
