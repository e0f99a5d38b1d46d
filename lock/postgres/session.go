package postgres

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"leaderexec/lock/lease"
)

// A session is a process's one connection, since a server has few to give. Statements take turns
// on it, and between them it waits for notifications.
type session struct {
	config *pgconn.Config
	// turn is held by whoever uses the next four.
	turn       chan struct{}
	connection *pgconn.PgConn
	listening  bool
	// prepared has the names of statements, by their text.
	prepared map[string]string
	// dialed brings the connection that is being made.
	dialed chan dialResult
	// severalHosts has that outlast a request, so that a dead first host cannot hide a second.
	severalHosts bool
	own          atomic.Pointer[net.TCPAddr]

	mu sync.Mutex
	// callers counts those who have the turn or want it. With none, the connection waits, until stopWaiting is called.
	callers     int
	stopWaiting func()
	watchers    map[*watcher]bool
	// turns counts those that have begun, and cutShort ends the last.
	turns    int
	cutShort func()
}

type dialResult struct {
	connection *pgconn.PgConn
	err        error
}

// A row has its values as text, with nil for NULL.
type row = [][]byte

func newSession(a *Address) *session {
	s := &session{config: a.config.Copy(), severalHosts: len(a.hosts()) > 1, turn: make(chan struct{}, 1), stopWaiting: func() {}, cutShort: func() {}, watchers: map[*watcher]bool{}}
	s.config.OnNotification = func(_ *pgconn.PgConn, n *pgconn.Notification) { s.notify(n.Payload) }
	return s
}

// inTurn calls use with a connection.
func (s *session) inTurn(ctx context.Context, use func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer s.leave()
	if err := s.takeTurn(ctx, cancel); err != nil {
		return err
	}
	defer s.endTurn()
	reused := s.connection != nil
	err := s.connect(ctx)
	if err == nil {
		err = use(ctx)
	}
	if reused && err != nil && ctx.Err() == nil && pgconn.SafeToRetry(err) {
		s.drop()
		if err = s.connect(ctx); err == nil {
			err = use(ctx)
		}
	}
	if isReadOnly(err) {
		s.drop() // The name may lead to the new primary by now.
	}
	return err
}

// takeTurn cuts short a turn that has used up all of the caller's time. Otherwise a patient
// request on a dead connection, such as a watch's, would hold up one renewal after another.
func (s *session) takeTurn(ctx context.Context, cutShort func()) error {
	s.mu.Lock()
	s.callers++
	s.stopWaiting()
	before := s.turns
	s.mu.Unlock()
	select {
	case s.turn <- struct{}{}:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.turns, s.cutShort = s.turns+1, cutShort
		return nil
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.turns == before && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			s.cutShort()
		}
		return ctx.Err()
	}
}

func (s *session) endTurn() {
	if s.connection != nil && s.connection.IsClosed() {
		s.drop()
	}
	<-s.turn
}

// leave has the connection wait for notifications, if nobody else wants it. It does so with no watchers too:
// that notices a connection that the server ends, and unread notifications would fill the server's queue.
func (s *session) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.callers--; s.callers > 0 {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.stopWaiting = cancel
	go func() {
		s.turn <- struct{}{}
		defer s.endTurn()
		for s.connection != nil && ctx.Err() == nil {
			if err := s.connection.WaitForNotification(ctx); err != nil && ctx.Err() == nil {
				s.drop()
			}
		}
	}()
}

func (s *session) connect(ctx context.Context) error {
	if s.connection != nil {
		return nil
	}
	if s.dialed == nil {
		dialed, dialing := make(chan dialResult, 1), ctx
		if s.dialed = dialed; s.severalHosts {
			dialing = context.Background()
		}
		go func() {
			connection, err := pgconn.ConnectConfig(dialing, s.config)
			dialed <- dialResult{connection, err}
		}()
	}
	abandoned := ctx.Done()
	if !s.severalHosts {
		abandoned = nil
	}
	select {
	case result := <-s.dialed:
		if s.dialed = nil; result.err != nil {
			return result.err
		}
		s.connection = result.connection
		own, _ := s.connection.Conn().LocalAddr().(*net.TCPAddr)
		s.own.Store(own)
		return nil
	case <-abandoned:
		return ctx.Err()
	}
}

// closePatience is for one packet.
const closePatience = 100 * time.Millisecond

// drop closes the connection, which ends every watch.
func (s *session) drop() {
	if s.connection != nil {
		ctx, cancel := context.WithTimeout(context.Background(), closePatience)
		defer cancel()
		_ = s.connection.Close(ctx)
	}
	s.connection, s.listening, s.prepared = nil, false, nil
	s.endWatches()
}

// close spares the server's log a line about a lost client.
func (s *session) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	if s.takeTurn(ctx, cancel) == nil {
		s.drop()
		<-s.turn
	}
}

// query runs one statement, as a transaction of its own.
func (s *session) query(ctx context.Context, sql string, parameters ...string) (rows []row, err error) {
	err = s.inTurn(ctx, func(ctx context.Context) error {
		rows, err = s.run(ctx, sql, parameters...)
		return err
	})
	return rows, err
}

func (s *session) run(ctx context.Context, sql string, parameters ...string) ([]row, error) {
	values := make([][]byte, len(parameters))
	for i, parameter := range parameters {
		values[i] = append([]byte{}, parameter...)
	}
	for {
		var result *pgconn.Result
		if name, found := s.prepared[sql]; found {
			result = s.connection.ExecPrepared(ctx, name, values, nil, nil).Read()
		} else {
			result = s.connection.ExecParams(ctx, sql, values, nil, nil, nil).Read()
		}
		// A database with a stricter isolation level may refuse any statement, even a read. Nothing was written then.
		if !hasCode(result.Err, serializationFailure) {
			return result.Rows, result.Err
		}
	}
}

// errPooled is incurable, so that the election polls instead.
var errPooled = lease.IncurableError{Err: errors.New("the database is behind a pooler such as PgBouncer, which may not pass notifications on; connect to the server itself for quick handovers")}

// listen asks for notifications. A pooler gives its clients a process ID of its own making.
func (s *session) listen(ctx context.Context) error {
	if s.listening {
		return nil
	}
	rows, err := s.run(ctx, "SELECT pg_catalog.pg_backend_pid()")
	if err == nil && string(rows[0][0]) != strconv.FormatUint(uint64(s.connection.PID()), 10) {
		return errPooled
	} else if err == nil {
		err = s.connection.Exec(ctx, listen).Close()
	}
	if s.listening = err == nil; s.listening {
		s.prepare(ctx)
	}
	return err
}

// prepare takes parsing and planning out of a handover. It would not work behind a pooler, and it fails while there is no table.
func (s *session) prepare(ctx context.Context) {
	s.prepared = map[string]string{}
	for name, sql := range map[string]string{"read": readOne, "update": update} {
		if _, err := s.connection.Prepare(ctx, name, sql, nil); err == nil {
			s.prepared[sql] = name
		}
	}
}
