package lock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"leaderexec/internal/clock"
)

// A Listener hears what a Campaign sees. It is called on the way to renewals,
// so it must not block.
type Listener interface {
	// Saw is called when a Lease's spec or term is not what it was.
	Saw(View)
	// Renewed is called with the result of each renewal.
	Renewed(took time.Duration, err error)
	// Failed is called for each failed request that will be tried again.
	Failed(err error)
	// Polling is called when it turns out that a Lease may not be watched.
	Polling(err error)
}

// A Campaign runs an Election against a Store.
type Campaign struct {
	store    Store
	listener Listener
	election *Election
	present  func() Now
	inbox    chan func(Now)
	finished chan struct{}
	seats    []seatCalls

	mu      sync.Mutex
	status  Status
	changed chan struct{}
}

// seatCalls ends the calls that are under way for one Lease.
type seatCalls struct {
	request, watch func()
	announced      clock.Instant
}

// NewCampaign prepares a Campaign that tells the time with present.
func NewCampaign(store Store, config Config, listener Listener, present func() Now) *Campaign {
	c := &Campaign{
		store: store, listener: listener, election: NewElection(config, present()), present: present,
		inbox: make(chan func(Now), 16), finished: make(chan struct{}), changed: make(chan struct{}),
	}
	for range config.Elector.names {
		c.seats = append(c.seats, seatCalls{request: func() {}, watch: func() {}})
	}
	return c
}

// Status returns the latest Status, and a channel that closes when there is another.
func (c *Campaign) Status() (Status, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status, c.changed
}

// Conclude is [Election.Conclude].
func (c *Campaign) Conclude(outcome Outcome) { c.post(func(Now) { c.election.Conclude(outcome) }) }

// Leave is [Election.Leave], with the Outcome if none was set.
func (c *Campaign) Leave(outcome Outcome) {
	c.post(func(now Now) {
		c.election.Conclude(outcome)
		c.election.Leave(now)
	})
}

func (c *Campaign) post(event func(Now)) {
	select {
	case c.inbox <- event:
	case <-c.finished:
	}
}

// Run returns when the Election is Done, with its Status.Err.
func (c *Campaign) Run() error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer close(c.finished)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		now := c.present()
		requests, wakeAt := c.election.Advance(now)
		for _, req := range requests {
			c.start(ctx, req)
		}
		c.announce()
		if status := c.publish(); status.Phase == Done {
			return status.Err
		}
		timer.Reset(wakeAt.Sub(now.Mono))
		select {
		case event := <-c.inbox:
			event(c.present())
		case <-timer.C:
		}
		// Act on the latest news only: a Lease that was free two events ago is not worth a write.
		for range len(c.inbox) {
			(<-c.inbox)(c.present())
		}
	}
}

func (c *Campaign) publish() Status {
	next, last := c.election.Status(), c.status
	if next.Phase != last.Phase || next.KillAt != last.KillAt || next.Yield != last.Yield || next.Recorded != last.Recorded ||
		fmt.Sprint(next.Trouble) != fmt.Sprint(last.Trouble) {
		c.mu.Lock()
		defer c.mu.Unlock()
		close(c.changed)
		c.status, c.changed = next, make(chan struct{})
	}
	return next
}

func (c *Campaign) announce() {
	for i, s := range c.election.seats {
		if s.sight.Known && s.sight.ChangedAt != c.seats[i].announced {
			c.seats[i].announced = s.sight.ChangedAt
			c.listener.Saw(c.election.view(s))
		}
	}
}

func (c *Campaign) start(ctx context.Context, req Request) {
	calls := &c.seats[req.Seat]
	switch req.Op {
	case Read, Write:
		calls.request()
		calls.request = c.call(ctx, req)
	case Watch:
		calls.watch()
		calls.watch = c.watch(ctx, req)
	case Unwatch:
		calls.watch()
	}
}

// explanationTime is how long a Store gets to say why a request has timed out.
const explanationTime = 20 * time.Millisecond

// call makes one request. It is answered at its timeout even if the Store
// ignores the context, as it does while a disk hangs.
func (c *Campaign) call(ctx context.Context, req Request) (abandon func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var first sync.Once
	answer := func(r Record, err error) {
		first.Do(func() { c.post(func(now Now) { c.answer(now, req, r, err) }) })
	}
	silence := func() error {
		return fmt.Errorf("no answer about Lease %q within %v", req.Record.Name, req.Timeout.Round(time.Millisecond))
	}
	timeout := time.AfterFunc(req.Timeout, func() {
		cancel(context.DeadlineExceeded)
		time.AfterFunc(explanationTime, func() { answer(Record{}, silence()) })
	})
	go func() {
		defer cancel(nil)
		defer timeout.Stop()
		r, err := c.send(ctx, req)
		if err != nil && ctx.Err() != nil && !errors.Is(err, ErrRefused) {
			err = silence()
		}
		answer(r, err)
	}()
	return func() {
		if timeout.Stop() {
			cancel(context.DeadlineExceeded)
		}
	}
}

func (c *Campaign) send(ctx context.Context, req Request) (Record, error) {
	if req.Op == Read {
		return c.store.Get(ctx, req.Record.Name)
	}
	return c.store.Swap(ctx, req.Record)
}

func (c *Campaign) answer(now Now, req Request, r Record, err error) {
	pending := c.election.seats[req.Seat].pending
	if pending == nil || pending.id != req.id {
		return
	}
	c.election.Answer(now, req, r, err)
	if errors.Is(err, ErrConflict) {
		return
	}
	if req.purpose == renewing {
		c.listener.Renewed(now.Mono.Sub(req.sentAt), err)
	}
	if err != nil && c.election.Status().Phase < Leaving {
		c.listener.Failed(err)
	}
}

func (c *Campaign) watch(ctx context.Context, req Request) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		err := c.store.Watch(ctx, req.Record.Name, func(r Record) {
			c.post(func(now Now) { c.election.Report(now, req, r) })
		})
		if ctx.Err() != nil {
			return
		}
		c.post(func(now Now) {
			c.election.Answer(now, req, Record{}, err)
			if c.election.seats[req.Seat].polling {
				c.listener.Polling(err)
			}
		})
	}()
	return cancel
}
