package postgres

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"leaderexec/lock/store/postgres/trust"
)

const (
	// exchangeTimeout ends a stuck exchange even if no request with a deadline is waiting.
	exchangeTimeout = time.Minute
	// redialDelay keeps a thousand jobs from each dialling a server that has just refused.
	redialDelay = 100 * time.Millisecond
)

// A session is a process's only connection to the database, since a server allows few of them.
//
// One goroutine owns the connection. It sends all queued requests together as a batch, and waits
// for notifications between batches. A request therefore waits at most one round trip to be sent.
type session struct {
	memory  *trust.Memory
	restore restoreTracker
	// localAddress is this end of the latest connection, or nil for a Unix socket.
	localAddress atomic.Pointer[net.TCPAddr]

	// The first request starts the goroutine. close cancels ctx and waits for ended.
	start  sync.Once
	ctx    context.Context
	cancel func()
	ended  chan struct{}

	mu    sync.Mutex
	queue []*request
	// wake interrupts the goroutine's wait for notifications.
	wake func()
	// abortable is the exchange in progress, if a request that times out may abort it.
	abortable *exchange
	// roundTrip is how long the last batch took. The goroutine, its only writer, reads it without mu.
	roundTrip time.Duration
	watchers  map[*watcher]bool

	// Only the session's goroutine uses the remaining fields.
	dialer     dialer
	connection *connection
	redialAt   time.Time
	// compareTimelinesAt is when to look for a newer primary. Each acknowledged write postpones it.
	compareTimelinesAt time.Time
	alarms             alarms
}

func newSession(address *Address, logError func(string)) *session {
	s := &session{
		memory:   new(trust.Memory),
		ended:    make(chan struct{}),
		wake:     func() {},
		watchers: map[*watcher]bool{},
		alarms:   newAlarms(logError),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.dialer = dialer{address: address, onNotification: s.onNotification}
	return s
}

// close stops the session's goroutine and waits for it.
func (s *session) close() {
	s.cancel()
	s.start.Do(func() { close(s.ended) }) // The goroutine was never started.
	<-s.ended
}

// do queues a request and waits for its reply, or until ctx ends. A request that has been sent by
// then may still take effect.
func (s *session) do(ctx context.Context, r request) reply {
	began := time.Now()
	replied := s.submit(ctx, r)
	select {
	case answer := <-replied:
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

// submit queues a request without waiting. The caller need not read the reply.
func (s *session) submit(ctx context.Context, r request) <-chan reply {
	r.ctx = ctx
	r.reply = make(chan reply, 1)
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

// takeQueue removes and returns all queued requests.
func (s *session) takeQueue() []*request {
	s.mu.Lock()
	defer s.mu.Unlock()
	queued := s.queue
	s.queue = nil
	return queued
}

// run is the session's goroutine.
func (s *session) run() {
	defer close(s.ended)
	defer s.disconnect()
	for s.ctx.Err() == nil {
		s.compareTimelinesIfDue()
		s.deduplicateIfDue()
		batch := s.takeQueue()
		if len(batch) == 0 {
			s.idle()
			continue
		}
		if err := s.ensureConnected(); err != nil {
			for _, r := range batch {
				r.reply <- reply{err: err}
			}
			continue
		}
		// Requests that arrived while connecting join this batch, which saves them a round trip.
		batch = append(batch, s.takeQueue()...)
		s.serve(batch)
	}
}

// idle handles notifications until a request is queued, the session has work of its own, or it is
// closed.
//
// It reads the connection even when there are no watchers. That detects a connection that the
// server has closed, and keeps unread notifications from filling the server's queue.
func (s *session) idle() {
	ctx, wake := context.WithDeadline(s.ctx, s.ownWorkAt())
	defer wake()
	s.wakeOnRequest(wake)
	for s.connection != nil && ctx.Err() == nil {
		err := s.connection.WaitForNotification(ctx)
		failed := err != nil && ctx.Err() == nil
		if failed || s.connection.IsClosed() {
			s.disconnect()
		}
	}
	<-ctx.Done()
}

// ownWorkAt returns when the session must next compare timelines or look for duplicate rows.
func (s *session) ownWorkAt() time.Time {
	deduplicateAt := s.restore.deduplicateAt
	if !deduplicateAt.IsZero() && deduplicateAt.Before(s.compareTimelinesAt) {
		return deduplicateAt
	}
	return s.compareTimelinesAt
}

// wakeOnRequest arranges for wake to be called when a request is queued, or calls it immediately
// if one is queued already.
func (s *session) wakeOnRequest(wake func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wake = wake
	if len(s.queue) > 0 {
		wake()
	}
}

func (s *session) ensureConnected() error {
	if s.connection != nil {
		return nil
	}
	select {
	case <-time.After(time.Until(s.redialAt)):
	case <-s.ctx.Done():
	}
	ctx, connecting := s.beginExchange()
	defer s.endExchange(connecting)
	onProgress := func() { s.protectExchange(connecting) }
	c, err := s.dialer.connect(ctx, s.memory.Epoch(), s.roundTrip, onProgress)
	s.alarms.observeLogin(err, s.dialer.address)
	if err != nil {
		s.redialAt = time.Now().Add(redialDelay)
		return err
	}
	s.setConnection(c)
	return nil
}

func (s *session) setConnection(c *connection) {
	local, _ := c.Conn().LocalAddr().(*net.TCPAddr)
	s.localAddress.Store(local)
	s.connection = c
}

// disconnect closes the connection. It also ends every watch, which would miss notifications.
func (s *session) disconnect() {
	if s.connection != nil {
		s.connection.close()
	}
	s.connection = nil
	s.endWatches()
}

// An exchange is a wait for the server: either for the results of a batch, or for a new connection.
type exchange struct {
	began time.Time
	abort func()
}

// beginExchange returns the context for an exchange that [session.abortIfStuck] may abort.
func (s *session) beginExchange() (context.Context, *exchange) {
	ctx, abort := context.WithTimeout(s.ctx, exchangeTimeout)
	e := &exchange{began: time.Now(), abort: abort}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.abortable = e
	return ctx, e
}

// protectExchange keeps requests that time out from aborting e.
func (s *session) protectExchange(e *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.abortable == e {
		s.abortable = nil
	}
}

func (s *session) endExchange(e *exchange) {
	s.protectExchange(e)
	e.abort()
}

// abortIfStuck is called when a request has timed out after waiting for the given time. If the
// current exchange used up at least half of that, it is aborted, so that the next request gets a new
// connection. The exchange must also have lasted two round trips: a request whose timeout is merely
// too short for a slow link must not cost the other jobs their connection.
func (s *session) abortIfStuck(waited time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stuckAfter := max(waited/2, 2*s.roundTrip)
	if s.abortable != nil && time.Since(s.abortable.began) >= stuckAfter {
		s.abortable.abort()
	}
}

func (s *session) setRoundTrip(roundTrip time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.roundTrip = roundTrip
}
