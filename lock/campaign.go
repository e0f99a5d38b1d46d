package lock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A Listener hears what a Campaign sees. It is called on the way to renewals,
// so it must not block.
type Listener interface {
	// Saw is called when a Lease is not what it was.
	Saw(election.View)
	Renewed(took time.Duration, err error)
	Failed(err error)
	Polling(err error)
	// Silent is called when a holder has stopped renewing, long before its Lease is free.
	Silent(election.View)
	Asked(peer lease.Offer, err error)
}

// An Asker asks a standby for a promise. It returns the Question that the Offer's key has signed.
type Asker interface {
	Ask(context.Context, lease.Offer, election.Question) (election.Question, error)
}

// A Campaign runs an Election against a Store.
type Campaign struct {
	// Peers is needed to ride out outages. Set it before Run.
	Peers Asker
	id    string
	// promising lets one question at a time near the Election.
	promising chan struct{}
	store     lease.Store
	listener  Listener
	election  *election.Election
	present   func() lease.Now
	inbox     chan event
	finished  chan struct{}
	calls     []calls
	// stall is the last one that the Listener was told of.
	stall error

	mu      sync.Mutex
	status  election.Status
	changed chan struct{}
}

// An event reports whether the Election must advance at once.
type event func(lease.Now) (news bool)

// calls ends the calls that are under way for one Lease.
type calls struct {
	request, watch func()
	// These tell the last Record that was announced.
	changedAt clock.Instant
	version   uint64
	silent    bool
}

// NewCampaign prepares one that tells the time with present.
func NewCampaign(store lease.Store, config election.Config, listener Listener, present func() lease.Now) *Campaign {
	return &Campaign{
		store: store, listener: listener, election: election.New(config, present()), present: present,
		id: config.ID, promising: make(chan struct{}, 1),
		inbox: make(chan event, 16), finished: make(chan struct{}), changed: make(chan struct{}),
	}
}

// Status returns the latest one, and a channel that closes when there is another.
func (c *Campaign) Status() (election.Status, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status, c.changed
}

// Conclude is [election.Election.Conclude].
func (c *Campaign) Conclude(outcome lease.Outcome) {
	c.post(func(lease.Now) { c.election.Conclude(outcome) })
}

// Leave is [election.Election.Leave], with the Outcome if none was set.
func (c *Campaign) Leave(outcome lease.Outcome) {
	c.post(func(now lease.Now) {
		c.election.Conclude(outcome)
		c.election.Leave(now)
	})
}

// Enforced is [election.Election.Enforced].
func (c *Campaign) Enforced(counted uint64) { c.post(func(lease.Now) { c.election.Enforced(counted) }) }

// Promise is [election.Election.Promise]. Anyone may ask, so strangers are turned away here, and the rest take turns.
func (c *Campaign) Promise(ctx context.Context, q election.Question) error {
	if q.Peer != c.id {
		return election.ErrStranger
	}
	select {
	case c.promising <- struct{}{}:
		defer func() { <-c.promising }()
	case <-ctx.Done():
		return ctx.Err()
	}
	answer := make(chan error, 1)
	c.post(func(now lease.Now) { answer <- c.election.Promise(now, q) })
	select {
	case err := <-answer:
		return err
	case <-c.finished:
		return election.ErrStranger
	}
}

// Wake has the hooks asked again.
func (c *Campaign) Wake() { c.post(func(lease.Now) {}) }

func (c *Campaign) post(news func(lease.Now)) {
	c.enqueue(func(now lease.Now) bool {
		news(now)
		return true
	})
}

func (c *Campaign) enqueue(e event) {
	select {
	case c.inbox <- e:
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
		for len(c.calls) < c.election.Tracked() {
			c.calls = append(c.calls, calls{request: func() {}, watch: func() {}})
		}
		for _, req := range requests {
			c.start(ctx, req)
		}
		c.announce()
		if status := c.election.Status(); status.Phase == election.Done {
			return status.Err
		}
		timer.Reset(wakeAt.Sub(now.Mono))
		for news := false; !news; {
			select {
			case event := <-c.inbox:
				news = event(c.present())
			case <-timer.C:
				news = true
			}
		}
		// Act on the latest news only: a Lease that was free two events ago is not worth a write.
		for range len(c.inbox) {
			(<-c.inbox)(c.present())
		}
	}
}

func (c *Campaign) announce() {
	for i := range c.calls {
		v, last := c.election.View(i), &c.calls[i]
		if v.Known && (v.ChangedAt != last.changedAt || v.Record.Version != last.version) {
			last.silent = last.silent && v.ChangedAt == last.changedAt
			last.changedAt, last.version = v.ChangedAt, v.Record.Version
			c.listener.Saw(v)
		}
		if !last.silent && v.ShortTenure() < v.Tenure && v.ConfirmedAt >= v.SilentFrom() && !v.PeerStatus.Admitted && !v.Mine() {
			last.silent = true
			c.listener.Silent(v)
		}
		if cause := c.election.PollingCause(i); cause != nil {
			c.listener.Polling(cause)
		}
	}
	next, last := c.election.Status(), c.status
	if errors.Is(next.Trouble, election.ErrStalled) && !errors.Is(next.Trouble, c.stall) {
		c.stall = next.Trouble
		c.listener.Failed(next.Trouble)
	}
	if newsIn(next) != newsIn(last) {
		c.mu.Lock()
		defer c.mu.Unlock()
		close(c.changed)
		c.status, c.changed = next, make(chan struct{})
	}
}

// news is the part of a Status whose changes are announced.
type news struct {
	phase    election.Phase
	killAt   clock.Instant
	recorded bool
	ride     election.Ride
	errors   string
}

func newsIn(s election.Status) news {
	n := news{s.Phase, s.KillAt, s.Recorded, s.Ride, fmt.Sprint(s.Trouble, s.Ride.Refusal, s.Unshared)}
	n.ride.Refusal = nil // Not every error can be compared.
	return n
}

func (c *Campaign) start(ctx context.Context, req election.Request) {
	calls := &c.calls[req.Index]
	switch req.Op {
	case election.Read, election.Write:
		calls.request()
		calls.request = c.call(ctx, req)
	case election.Watch:
		calls.watch()
		calls.watch = c.watch(ctx, req)
	case election.Unwatch:
		calls.watch()
	case election.Ask:
		go c.ask(ctx, req)
	}
}

func (c *Campaign) ask(ctx context.Context, req election.Request) {
	ctx, cancel := context.WithTimeout(ctx, req.Timeout)
	defer cancel()
	answer, err := c.Peers.Ask(ctx, req.Peer, req.Question)
	c.post(func(now lease.Now) {
		c.election.Promised(now, req, answer, err)
		c.listener.Asked(req.Peer, err)
	})
}

// call makes one request. Abandoning it counts as a timeout, which makes the Store drop its connection.
func (c *Campaign) call(ctx context.Context, req election.Request) (abandon func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		r, err := Link{c.store}.Send(ctx, req)
		cancel(nil)
		c.post(func(now lease.Now) { c.answer(now, req, r, err) })
	}()
	return func() { cancel(context.DeadlineExceeded) }
}

func (c *Campaign) answer(now lease.Now, req election.Request, r lease.Record, err error) {
	if !c.election.Answer(now, req, r, err) || errors.Is(err, lease.ErrConflict) {
		return
	}
	if sentAt, renewal := election.RenewalSentAt(req); renewal {
		c.listener.Renewed(now.Mono.Sub(sentAt), err)
	}
	if err != nil && c.election.Status().Phase < election.Leaving {
		c.listener.Failed(err)
	}
}

func (c *Campaign) watch(ctx context.Context, req election.Request) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		err := c.store.Watch(ctx, req.Record.Name, func(r lease.Record) {
			c.enqueue(func(now lease.Now) bool { return c.election.Report(now, req, r) })
		})
		if ctx.Err() != nil {
			return
		}
		c.post(func(now lease.Now) { c.election.Answer(now, req, lease.Record{}, err) })
	}()
	return cancel
}
