package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// closeTimeout allows for sending one packet, which keeps the server from logging a lost client.
const closeTimeout = 100 * time.Millisecond

// A connection leads to a primary, or to a pooler in front of one.
type connection struct {
	*pgconn.PgConn
	// address is the network address that was dialled.
	address string
	layout  layout
	// layoutIsCurrent is false if the layout must be inspected before the next batch.
	layoutIsCurrent bool
	// listening is set once LISTEN has succeeded.
	listening bool
	// prepared maps the SQL of each prepared statement to its name. It stays empty behind a pooler.
	prepared map[string]string
	// warning is the last warning that the server has sent in the current transaction.
	warning   string
	lockTimer lockTimer
}

// A statement runs as a transaction of its own.
type statement struct {
	sql        string
	parameters [][]byte
	// frequent is set if the statement is worth preparing.
	frequent bool
}

// A result is the server's response to a statement.
type result struct {
	rows []row
	err  error
	// warning is empty unless the server sent one.
	warning string
}

// run sends the statements in one pipeline, so that together they take one round trip. It returns a
// result for each.
func (c *connection) run(ctx context.Context, statements []statement) []result {
	pipeline := c.StartPipeline(ctx)
	for _, s := range statements {
		c.send(pipeline, s)
		pipeline.SendPipelineSync()
	}
	connectionErr := pipeline.Flush()
	results := make([]result, len(statements))
	for i, s := range statements {
		if connectionErr != nil {
			results[i].err = connectionErr
			continue
		}
		results[i] = c.receive(pipeline, s)
		if c.IsClosed() {
			connectionErr = cmp.Or(results[i].err, errConnectionEnded)
		}
	}
	_ = pipeline.Close() // Every error is in the results already.
	return results
}

func (c *connection) send(pipeline *pgconn.Pipeline, s statement) {
	if !s.frequent || c.layout.pooled {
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

// receive reads up to the end of a statement's transaction, because only then is it known whether
// the commit succeeded. The result has the first error.
func (c *connection) receive(pipeline *pgconn.Pipeline, s statement) result {
	c.warning = ""
	var res result
	parsed := false // Whether the server has shown that it knows the statement.
	for {
		message, err := pipeline.GetResults()
		switch message := message.(type) {
		case *pgconn.StatementDescription:
			parsed = true
		case *pgconn.ResultReader:
			parsed = true
			read := message.Read()
			res.rows = read.Rows
			err = read.Err
		case *pgconn.PipelineSync:
			res.warning = c.warning
			return res
		case nil:
			err = cmp.Or(err, errConnectionEnded)
		}
		if res.err == nil {
			res.err = err
		}
		if err != nil && !parsed {
			delete(c.prepared, s.sql) // Preparing it may be what failed.
		}
		_, fromServer := errors.AsType[*pgconn.PgError](err)
		transportFailed := err != nil && !fromServer
		if transportFailed || c.IsClosed() {
			c.close()
			return res
		}
	}
}

func (c *connection) onNotice(_ *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.SeverityUnlocalized == "WARNING" {
		c.warning = notice.Message
	}
}

func (c *connection) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = c.Close(ctx)
}
