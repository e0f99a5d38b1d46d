package lock

import (
	"context"
	"fmt"
	"sync"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// An Asker asks a standby for a promise. It returns the Question that the Offer's key has signed.
type Asker interface {
	Ask(context.Context, lease.Offer, election.Question) (election.Question, error)
}

// A Campaign is the driver of one [election.Election]. It sends the Election's requests to a Store,
// and passes the results back. Only the goroutine that calls Run touches the Election; the other
// methods may be called from any goroutine, and post an event to that one.
type Campaign struct {
	// Peers is needed to ride out outages. Set it before Run.
	Peers Asker

	candidate string
	store     lease.Store
	election  *election.Election
	readClock func() lease.Now
	announcer announcer

	inbox chan event
	// finished is closed when Run returns.
	finished chan struct{}
	// promiseLock is a mutex that can be waited for with a context.
	promiseLock chan struct{}
	// inFlight has one element for each of the Election's Leases.
	inFlight []inFlight
	// requests counts the goroutines of reads, writes and questions.
	requests sync.WaitGroup

	mu      sync.Mutex
	status  election.Status
	changed chan struct{}
}

// An event passes something on to the Election.
type event func(lease.Now) (needsAdvance bool)

// NewCampaign prepares a Campaign. It sends nothing before Run.
func NewCampaign(store lease.Store, config election.Config, listener Listener, readClock func() lease.Now) *Campaign {
	return &Campaign{
		candidate:   config.ID,
		store:       store,
		election:    election.New(config, readClock()),
		readClock:   readClock,
		announcer:   announcer{listener: listener},
		inbox:       make(chan event, 16),
		finished:    make(chan struct{}),
		promiseLock: make(chan struct{}, 1),
		changed:     make(chan struct{}),
	}
}

// Run returns when the Election is Done, with the error in its Status.
func (c *Campaign) Run() error {
	ctx, cancel := context.WithCancel(context.Background())
	defer c.requests.Wait()
	defer cancel()
	defer close(c.finished)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		now := c.readClock()
		requests, wakeAt := c.election.Advance(now)
		for _, req := range requests {
			c.start(ctx, req)
		}
		c.announcer.announce(c.election)
		status := c.election.Status()
		c.publish(status)
		if status.Phase == election.Done {
			return status.Err
		}
		timer.Reset(wakeAt.Sub(now.Mono))
		c.awaitEvents(timer)
	}
}

// awaitEvents returns when the Election needs to advance.
func (c *Campaign) awaitEvents(timer *time.Timer) {
	needsAdvance := false
	for !needsAdvance {
		select {
		case apply := <-c.inbox:
			needsAdvance = apply(c.readClock())
		case <-timer.C:
			needsAdvance = true
		}
	}
	// Apply all that is waiting first: a Lease that was free two events ago is not worth a write.
	for range len(c.inbox) {
		apply := <-c.inbox
		apply(c.readClock())
	}
}

// post runs a function on Run's goroutine and then advances the Election, unless Run has returned.
func (c *Campaign) post(apply func(lease.Now)) {
	c.postEvent(func(now lease.Now) bool {
		apply(now)
		return true
	})
}

func (c *Campaign) postEvent(e event) {
	select {
	case c.inbox <- e:
	case <-c.finished:
	}
}

// Status returns the latest Status, and a channel that is closed when there is a newer one.
func (c *Campaign) Status() (election.Status, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status, c.changed
}

func (c *Campaign) publish(status election.Status) {
	if summarize(status) == summarize(c.status) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.changed)
	c.changed = make(chan struct{})
	c.status = status
}

// A statusSummary has the parts of a Status whose changes are published, in comparable form.
type statusSummary struct {
	phase    election.Phase
	killAt   clock.Instant
	recorded bool
	ride     election.RideOutStatus
	errors   string
}

func summarize(s election.Status) statusSummary {
	summary := statusSummary{
		phase:    s.Phase,
		killAt:   s.KillAt,
		recorded: s.Recorded,
		ride:     s.RideOut,
		errors:   fmt.Sprint(s.RequestErr, s.RideOut.Refusal, s.PoolDenied),
	}
	summary.ride.Refusal = nil // Comparing some errors panics.
	return summary
}

// Wake makes the Election ask its features again.
func (c *Campaign) Wake() { c.post(func(lease.Now) {}) }

// Conclude calls [election.Election.Conclude].
func (c *Campaign) Conclude(outcome lease.Outcome) {
	c.post(func(lease.Now) { c.election.Conclude(outcome) })
}

// Leave calls [election.Election.Leave]. The Outcome is used unless Conclude has set one.
func (c *Campaign) Leave(outcome lease.Outcome) {
	c.post(func(now lease.Now) {
		c.election.Conclude(outcome)
		c.election.Leave(now)
	})
}

// Enforced calls [election.Election.Enforced].
func (c *Campaign) Enforced(counted uint64) {
	c.post(func(lease.Now) { c.election.Enforced(counted) })
}

// Promise calls [election.Election.Promise]. Anyone on the network can ask, so it rejects questions
// for other candidates itself, and lets only one question at a time into the inbox.
func (c *Campaign) Promise(ctx context.Context, q election.Question) error {
	if q.Peer != c.candidate {
		return election.ErrOtherCandidate
	}
	select {
	case c.promiseLock <- struct{}{}:
		defer func() { <-c.promiseLock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	answer := make(chan error, 1)
	c.post(func(now lease.Now) { answer <- c.election.Promise(now, q) })
	select {
	case err := <-answer:
		return err
	case <-c.finished:
		return election.ErrOtherCandidate
	}
}
