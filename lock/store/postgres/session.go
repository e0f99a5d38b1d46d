package postgres

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"leaderexec/lock/lease"
)

// A session is a process's one connection, since a server has few to give.
//
// One goroutine owns it. That goroutine sends all the waiting requests together as a batch, and
// between batches it waits for notifications. So a request waits for at most one round trip before it is sent.
type session struct {
	known *knowledge
	own   atomic.Pointer[net.TCPAddr]

	start  sync.Once
	ctx    context.Context
	cancel func()
	ended  chan struct{}

	mu    sync.Mutex
	queue []*request
	// wake ends the wait for notifications.
	wake     func()
	underWay *exchange
	// roundTrip is how long the last batch took.
	roundTrip time.Duration
	watchers  map[*watcher]bool

	// Only the session's goroutine uses the rest.
	dialer     dialer
	connection *connection
	// redialAt keeps a thousand jobs from each trying a server that has just refused.
	redialAt time.Time
	// compareAt is when to look for a newer primary. Each acknowledged write puts that off.
	compareAt time.Time
	// unacknowledged has, for each row with a write whose commit may not have been acknowledged, the version that the write replaces.
	unacknowledged map[key]uint64
	alarms         alarms
}

// A request is one job's part in a batch.
type request struct {
	ctx context.Context
	operation
	change
	// record is what an update or an insert writes.
	record lease.Record
	// watcher is set for listening.
	watcher *watcher
	// alone keeps it out of others' statements, which its content may have spoilt.
	alone bool
	tries int
	reply chan reply
}

type reply struct {
	// records has what a read has found.
	records []lease.Record
	// unconfirmed is set if that may be a write of ours that no standby has.
	unconfirmed bool
	// version is that of a write.
	version uint64
	err     error
}

// An exchange is a batch, or a connection that has had no answer yet. A request that runs out of time may abort it.
type exchange struct {
	began time.Time
	abort func()
}

const (
	// batchPatience ends a batch for which nobody waits with a deadline.
	batchPatience = time.Minute
	redialPause   = 100 * time.Millisecond
	compareEvery  = 30 * time.Second
)

func newSession(a *Address, complain func(string)) *session {
	s := &session{
		known: new(knowledge), ended: make(chan struct{}), wake: func() {}, watchers: map[*watcher]bool{},
		unacknowledged: map[key]uint64{}, alarms: newAlarms(complain),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.dialer = dialer{address: a, onNotify: s.onNotification}
	return s
}

// do returns by the end of the context. The request may still be carried out, if it has been sent by then.
func (s *session) do(ctx context.Context, r request) reply {
	began := time.Now()
	select {
	case answer := <-s.submit(ctx, r):
		return answer
	case <-s.ctx.Done():
		return reply{err: errConnectionEnded}
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			s.abortIfStuck(time.Since(began))
		}
		return reply{err: ctx.Err()}
	}
}

func (s *session) submit(ctx context.Context, r request) <-chan reply {
	r.ctx, r.reply = ctx, make(chan reply, 1)
	s.start.Do(func() { go s.run() })
	s.enqueue(&r)
	return r.reply
}

func (s *session) enqueue(r *request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, r)
	s.wake()
}

// abortIfStuck gives up on a connection that has used up most of a request's time, so that the next request gets a new one.
// A request that was merely too impatient for a slow link must not cost the other jobs their connection.
func (s *session) abortIfStuck(waited time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.underWay; e != nil && time.Since(e.began) >= max(waited/2, 2*s.roundTrip) {
		e.abort()
	}
}

// begin starts an exchange. Once protect has been called, no request can abort it.
func (s *session) begin() (ctx context.Context, protect, end func()) {
	ctx, abort := context.WithTimeout(s.ctx, batchPatience)
	e := &exchange{began: time.Now(), abort: abort}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.underWay = e
	protect = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.underWay == e {
			s.underWay = nil
		}
	}
	return ctx, protect, func() {
		protect()
		abort()
	}
}

// close waits for the session's goroutine.
func (s *session) close() {
	s.cancel()
	s.start.Do(func() { close(s.ended) })
	<-s.ended
}

func (s *session) run() {
	defer close(s.ended)
	defer s.disconnect()
	for s.ctx.Err() == nil {
		s.leaveFormerPrimary()
		if batch, idle := s.take(); batch == nil {
			s.awaitNotifications(idle)
		} else if err := s.connect(); err != nil {
			fail(batch, err)
		} else {
			s.serve(append(batch, s.takeLatecomers()...))
		}
	}
}

// take empties the queue. If that is empty already, it returns a context that ends when there is something to do.
func (s *session) take() (batch []*request, idle context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch, s.queue = s.queue, nil
	if batch == nil {
		idle, s.wake = context.WithDeadline(s.ctx, s.compareAt)
	}
	return batch, idle
}

// takeLatecomers spares a round trip for the requests that came while connecting.
func (s *session) takeLatecomers() (late []*request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	late, s.queue = s.queue, nil
	return late
}

// awaitNotifications reads the connection even with no watchers. That notices a
// connection that the server ends, and unread notifications would fill the server's queue.
func (s *session) awaitNotifications(idle context.Context) {
	for s.connection != nil && idle.Err() == nil {
		if err := s.connection.WaitForNotification(idle); err != nil && idle.Err() == nil || s.connection.IsClosed() {
			s.disconnect()
		}
	}
	<-idle.Done()
}

func (s *session) connect() error {
	if s.connection != nil {
		return nil
	}
	select {
	case <-time.After(time.Until(s.redialAt)):
	case <-s.ctx.Done():
	}
	ctx, protect, end := s.begin()
	defer end()
	c, err := s.dialer.connect(ctx, s.known.now().server, s.roundTrip, protect)
	s.alarms.noteLogin(err, s.dialer.address)
	if err != nil {
		s.redialAt = time.Now().Add(redialPause)
		return err
	}
	s.use(c)
	return nil
}

// leaveFormerPrimary is for a process that only waits. Nothing else would tell it that its server has been replaced.
func (s *session) leaveFormerPrimary() {
	if time.Now().Before(s.compareAt) {
		return
	}
	if current := s.connection; current != nil {
		if newest := s.dialer.successor(s.ctx, current, s.roundTrip); newest != current {
			s.disconnect()
			s.use(newest)
		}
	}
	s.compareAt = time.Now().Add(compareEvery)
}

func (s *session) use(c *connection) {
	own, _ := c.Conn().LocalAddr().(*net.TCPAddr)
	s.own.Store(own)
	s.connection = c
}

// disconnect ends every watch, since notifications are lost from now on.
func (s *session) disconnect() {
	if s.connection != nil {
		s.connection.close()
	}
	s.connection = nil
	s.endWatches()
}

func fail(requests []*request, err error) {
	for _, r := range requests {
		r.reply <- reply{err: err}
	}
}
