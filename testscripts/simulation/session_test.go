package simulation

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/wait"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres/trust"
)

// A session is a process's connection to the database. Every request goes through the real
// [trust.Client], and the session is its Link. Like the real one, it sends one batch at a time.
type session struct {
	*process
	memory trust.Memory
	client *trust.Client

	connection *connection
	queue      []*statement
	inFlight   *batch
	// listeners has the same indexes as the process's watches.
	listeners map[int]*listener
}

func newSession(p *process) *session {
	s := &session{process: p, listeners: map[int]*listener{}}
	s.client = trust.NewClient(s, &s.memory, p.timing.Stated().Lease)
	return s
}

// configure adds what the binary adds for PostgreSQL.
func (s *session) configure(config *election.Config) {
	afterFailover := &wait.AfterFailover{TrustedFrom: s.client.TrustedFrom, Warn: func(string) {}}
	config.Features = append(config.Features, afterFailover)
	config.PutsBack = true
}

// whenAwake is deliver for an event that the election does not hear of.
func (s *session) whenAwake(event func()) {
	if s.dead || s.now < s.pausedUntil {
		s.deliver(func(lease.Now) { event() })
		return
	}
	event()
}

// A coroutine runs one task at a time. They are reused, because starting one takes longer than a request.
type coroutine struct {
	// task is nil once it has returned.
	task    func()
	suspend func(struct{}) bool
	resume  func() (struct{}, bool)
}

func (d *database) takeCoroutine() *coroutine {
	if last := len(d.idleCoroutines) - 1; last >= 0 {
		c := d.idleCoroutines[last]
		d.idleCoroutines = d.idleCoroutines[:last]
		return c
	}
	c := new(coroutine)
	resume, stop := iter.Pull(func(suspend func(struct{}) bool) {
		c.suspend = suspend
		for worldExists := true; worldExists; worldExists = suspend(struct{}{}) {
			c.task()
			c.task = nil
		}
	})
	c.resume = resume
	d.editors = append(d.editors, stop)
	return c
}

// A call is one Get or Swap of the Client. It is the context too, which leads the Link back to it.
type call struct {
	context.Context
	*coroutine
	request election.Request
	// finish reports what the Client has returned.
	finish   func()
	timedOut bool
	over     bool
}

func (s *session) startCall(request election.Request, done func(lease.Record, error)) *call {
	c := &call{Context: context.Background(), coroutine: s.database.takeCoroutine(), request: request}
	c.task = func() {
		record, err := s.callClient(c)
		c.finish = func() { done(record, err) }
	}
	s.continueCall(c)
	return c
}

func (s *session) callClient(c *call) (lease.Record, error) {
	at := trust.Key{Name: c.request.Record.Name}
	if c.request.Op == election.Write {
		return s.client.Swap(c, at, c.request.Record)
	}
	return s.client.Get(c, at)
}

// continueCall runs the Client until it waits for a statement or returns.
func (s *session) continueCall(c *call) {
	if c.over {
		return
	}
	c.resume()
	if c.task == nil {
		c.over = true
		s.database.idleCoroutines = append(s.database.idleCoroutines, c.coroutine)
		s.after(0, c.finish)
	}
}

// request sends a read or a write of the election or an editor.
func (s *session) request(request election.Request, answer func(lease.Record, error)) {
	began := s.now
	c := s.startCall(request, answer)
	s.after(s.until(s.mono().Add(request.Timeout)), func() {
		if !c.over {
			s.whenAwake(func() { s.timeOut(c, began) })
		}
	})
}

// timeOut also drops the connection, if the batch in flight has used up half of the call's time.
func (s *session) timeOut(c *call, began time.Duration) {
	if c.over {
		return
	}
	c.timedOut = true
	s.continueCall(c)
	if s.inFlight != nil && s.now-s.inFlight.sentAt >= (s.now-began)/2 {
		s.disconnect()
	}
}

type statementKind uint8

// A batch runs its statements in this order.
const (
	writing statementKind = iota
	stamping
	reading
)

type statement struct {
	kind statementKind
	// call is nil for a stamp.
	call *call
	// write has only its Key set for a read.
	write trust.Write
	stamp trust.Stamp
	// result is set by the server, and reply by the session once the batch has ended.
	result result
	reply  result
}

type result struct {
	record  lease.Record
	state   trust.ServerState
	inDoubt bool
	err     error
}

var errUnacknowledged = errors.New("the commit was not acknowledged")

func (s *session) Now() clock.Instant { return s.mono() }

func (s *session) Read(ctx context.Context, at trust.Key) (trust.Row, error) {
	reply := s.do(&statement{kind: reading, call: ctx.(*call), write: trust.Write{Key: at}})
	return trust.Row{Record: reply.record, InDoubt: reply.inDoubt, Epoch: reply.state.Epoch}, reply.err
}

func (s *session) Write(ctx context.Context, w trust.Write) (uint64, error) {
	reply := s.do(&statement{kind: writing, call: ctx.(*call), write: w})
	return reply.record.Version, reply.err
}

func (s *session) Stamp(stamp trust.Stamp) { s.enqueue(&statement{kind: stamping, stamp: stamp}) }

// do runs on the call's coroutine, and suspends it until there is a reply.
func (s *session) do(st *statement) result {
	s.enqueue(st)
	worldExists := st.call.suspend(struct{}{})
	if !worldExists || st.call.timedOut {
		return result{err: errTimeout}
	}
	return st.reply
}

func (s *session) enqueue(st *statement) {
	s.queue = append(s.queue, st)
	s.sendBatch()
}

type batch struct {
	statements []*statement
	connection *connection
	sentAt     time.Duration
}

func (s *session) sendBatch() {
	if s.inFlight != nil || s.dead {
		return
	}
	statements := slices.DeleteFunc(s.queue, func(st *statement) bool { return st.call != nil && st.call.timedOut })
	s.queue = nil
	if len(statements) == 0 {
		return
	}
	slices.SortStableFunc(statements, func(a, b *statement) int { return int(a.kind) - int(b.kind) })
	if s.connection == nil {
		s.connection = s.database.connect()
	}
	b := &batch{statements: statements, connection: s.connection, sentAt: s.now}
	s.inFlight = b

	delay, lost := s.transit(false)
	if lost || s.away() && s.outage == silent {
		return
	}
	if s.away() && s.outage == frozen {
		delay += s.awayUntil - s.now
	}
	s.after(delay, func() { s.serveBatch(b) })
}

// serveBatch runs at the server, even if the session has given up on the batch.
func (s *session) serveBatch(b *batch) {
	waitsForStandby := false
	for _, st := range b.statements {
		s.database.execute(s.process, b.connection, st)
		waitsForStandby = waitsForStandby || errors.Is(st.result.err, errUnacknowledged)
	}
	delay, lost := s.transit(true)
	// A commit that waits for the standby either hangs, or is cancelled with a warning.
	if lost || waitsForStandby && s.chance(0.5) {
		return
	}
	s.after(delay, func() {
		s.whenAwake(func() { s.receive(b) })
	})
}

func (s *session) receive(b *batch) {
	if s.inFlight != b {
		return
	}
	if s.stormy() && s.chance(s.loss/2) {
		s.disconnect()
		return
	}
	failed := false
	for _, st := range b.statements {
		s.observe(st, st.result)
		failed = failed || errors.Is(st.reply.err, errServer) || errors.Is(st.reply.err, errUnacknowledged)
	}
	if failed {
		s.dropConnection()
	}
	s.endBatch()
}

// disconnect fails the batch in flight, whatever the server makes of it.
func (s *session) disconnect() {
	s.dropConnection()
	if s.inFlight == nil {
		return
	}
	for _, st := range s.inFlight.statements {
		s.observe(st, result{err: errServer})
	}
	s.endBatch()
}

func (s *session) dropConnection() {
	s.connection = nil
	for _, w := range s.watches {
		if w != nil && !w.closed {
			w.closed = true
			s.after(0, w.end)
		}
	}
}

func (s *session) endBatch() {
	for _, st := range s.inFlight.statements {
		if st.call != nil {
			s.continueCall(st.call)
		}
	}
	s.inFlight = nil
	s.sendBatch()
}

// observe passes a result to the real Memory, and makes it the statement's reply.
func (s *session) observe(st *statement, r result) {
	at := st.write.Key
	switch {
	case st.kind == reading && r.err == nil:
		r.err = s.memory.ObserveRead(s.mono(), r.state)
		r.inDoubt = s.memory.InDoubt(at, r.record.Version)
	case st.kind == writing && r.err == nil:
		s.memory.ObserveAcknowledged(at, r.record.Version)
		s.reportOwnWrite(r.record)
	case st.kind == writing && !errors.Is(r.err, lease.ErrConflict):
		s.memory.ObserveUnacknowledged(st.write)
	}
	st.reply = r
}

// A listener turns a watch's reports into notifications, which only make it read the row.
type listener struct {
	*session
	watch   *watch
	request election.Request
	report  func(lease.Record)
	// reading is set during a read, and outdated if a notification has come since that began.
	reading, outdated bool
}

func (s *session) subscribe(w *watch, request election.Request) {
	request.Op = election.Read
	l := &listener{session: s, watch: w, request: request, report: w.report}
	s.listeners[request.Index] = l
	w.report = func(changed lease.Record) {
		s.whenAwake(func() { l.notify(changed) })
	}
	l.read(func(r lease.Record) {
		if r.Exists() { // A missing Lease is not reported at first.
			l.report(r)
		}
	})
}

func (l *listener) notify(changed lease.Record) {
	isOwn := l.connection != nil && changed.Exists() && l.connection.written[changed.Name] == changed.Version
	switch {
	case isOwn || l.watch.closed:
	case l.reading:
		l.outdated = true
	default:
		l.read(l.report)
	}
}

func (l *listener) read(report func(lease.Record)) {
	l.reading = true
	l.outdated = false
	l.startCall(l.request, func(r lease.Record, err error) {
		l.reading = false
		if l.watch.closed {
			return
		}
		if err != nil {
			l.watch.closed = true
			l.watch.end()
			return
		}
		report(r)
		if l.outdated && !l.watch.closed {
			l.read(l.report)
		}
	})
}

// reportOwnWrite passes an acknowledged write to the Lease's watch.
func (s *session) reportOwnWrite(r lease.Record) {
	for _, l := range s.listeners { // At most one matches, so the order does not matter.
		if l.watch.name == r.Name && !l.watch.closed {
			s.after(0, func() { l.report(trust.AsRead(r)) })
		}
	}
}
