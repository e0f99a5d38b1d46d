package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A connection is one to a primary, or to a pooler in front of one.
type connection struct {
	*pgconn.PgConn
	// address is the one that was dialled.
	address string
	layout  layout
	// inspected is false once the layout may have changed.
	inspected bool
	listening bool
	// prepared has the names of statements, by their text. It stays empty behind a pooler.
	prepared map[string]string
	// warning is the last one that the server has sent in the current transaction.
	warning string
	// blockedSince is when a write first met a lock. It is zero again once any write is acknowledged, or loses to another.
	blockedSince time.Time
}

// blockedPatience is longer than the time between two renewals, so a healthy job keeps the connection open.
const blockedPatience = 5 * time.Second

func (c *connection) noteLock() {
	if c.blockedSince.IsZero() {
		c.blockedSince = time.Now()
	}
}

func (c *connection) noteProgress() { c.blockedSince = time.Time{} }

// isBlocked may mean a former primary: a commit that waits there for its promoted standby keeps its locks for ever.
// Among those is the server's one lock for notifications, which every write needs.
func (c *connection) isBlocked(roundTrip time.Duration) bool {
	return !c.blockedSince.IsZero() && time.Since(c.blockedSince) > blockedPatience+2*roundTrip
}

// A statement runs as a transaction of its own.
type statement struct {
	sql        string
	parameters [][]byte
	// reused is set if it is worth preparing.
	reused bool
}

// A row has its values as text, with nil for NULL.
type row = [][]byte

type outcome struct {
	rows []row
	err  error
	// warning is set if the server sent one.
	warning string
}

// run sends all the statements in one pipeline, so that they take one round trip together.
func (c *connection) run(ctx context.Context, statements []statement) []outcome {
	pipeline := c.StartPipeline(ctx)
	for _, s := range statements {
		c.send(pipeline, s)
		pipeline.SendPipelineSync()
	}
	broken := pipeline.Flush()
	outcomes := make([]outcome, len(statements))
	for i, s := range statements {
		if broken != nil {
			outcomes[i].err = broken
			continue
		}
		outcomes[i] = c.receive(pipeline, s)
		if c.IsClosed() {
			broken = cmp.Or(outcomes[i].err, errConnectionEnded)
		}
	}
	_ = pipeline.Close() // Each error has been seen above.
	return outcomes
}

var errConnectionEnded = errors.New("the connection to the database has ended")

func (c *connection) send(pipeline *pgconn.Pipeline, s statement) {
	if !s.reused || c.layout.pooled {
		pipeline.SendQueryParams(s.sql, s.parameters, nil, nil, nil)
		return
	}
	name, isPrepared := c.prepared[s.sql]
	if !isPrepared {
		name = "leaderexec_" + rand.Text()
		c.prepared[s.sql] = name
		pipeline.SendPrepare(name, s.sql, nil)
	}
	pipeline.SendQueryPrepared(name, s.parameters, nil, nil)
}

// receive reads up to the end of a statement's transaction. Only then is it known whether the commit succeeded.
func (c *connection) receive(pipeline *pgconn.Pipeline, s statement) (o outcome) {
	c.warning = ""
	for bound := false; ; {
		next, err := pipeline.GetResults()
		switch next := next.(type) {
		case *pgconn.ResultReader:
			result := next.Read()
			o.rows, err, bound = result.Rows, result.Err, true
		case *pgconn.StatementDescription:
			bound = true
		case *pgconn.PipelineSync:
			o.warning = c.warning
			return o
		case nil:
			err = cmp.Or(err, errConnectionEnded)
		}
		o.err = cmp.Or(o.err, err)
		if err != nil && !bound {
			delete(c.prepared, s.sql) // Preparing it may be what failed.
		}
		if _, fromServer := errors.AsType[*pgconn.PgError](err); c.IsClosed() || err != nil && !fromServer {
			c.close()
			return o
		}
	}
}

func (c *connection) onNotice(_ *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.SeverityUnlocalized == "WARNING" {
		c.warning = notice.Message
	}
}

// closePatience is for one packet, which spares the server's log a line about a lost client.
const closePatience = 100 * time.Millisecond

func (c *connection) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	_ = c.Close(ctx)
}
