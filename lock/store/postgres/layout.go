package postgres

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"leaderexec/lock/store/postgres/trust"
)

// A layout is what a connection has found out about its server: where the table is, and what the
// server allows. The SQL of every statement depends on it.
type layout struct {
	// schema is the schema that has the table. It is empty if neither has it, or both.
	schema    schema
	twoTables bool
	// hasOwnSchema is set if the schema "leaderexec" exists.
	hasOwnSchema bool
	// hasSequence is set if the table's schema has the sequence. Without a table, either schema counts.
	hasSequence bool

	epoch trust.Epoch
	// epochIsStartTime is set if the server refuses the functions that give its timeline, as Aurora does.
	epochIsStartTime bool
	// readOnly is set if this user's transactions are read-only.
	readOnly bool
	// pooled is set behind a pooler such as PgBouncer.
	pooled bool
}

// hasTable reports whether exactly one schema has the table.
func (l layout) hasTable() bool { return l.schema != "" }

// isPooledSQL compares the server's process ID with $1, the one that the client was given. They
// differ behind a pooler, which makes up its own.
const isPooledSQL = `pg_catalog.pg_backend_pid() <> $1::bigint`

// describeServerSQL returns the columns that [decodeLayout] reads. Its last column has prepared
// statements planned only once. Behind a pooler, that setting ends with the transaction.
const describeServerSQL = `SELECT ` + startTimeSQL + `,
	pg_catalog.current_setting('transaction_read_only') = 'on',
	` + isPooledSQL + `,
	pg_catalog.to_regnamespace('` + string(ownSchema) + `') IS NOT NULL,
	(SELECT pg_catalog.string_agg(relnamespace::regnamespace::text || '.' || relname, ' ')
		FROM pg_catalog.pg_class
		WHERE relname IN ('` + tableName + `', '` + sequenceName + `') AND ` + inEitherSchemaSQL + `),
	pg_catalog.set_config('plan_cache_mode', 'force_generic_plan', ` + isPooledSQL + `)`

// inspect updates the connection's layout. It fails on a standby.
func (c *connection) inspect(ctx context.Context) error {
	pid := strconv.FormatUint(uint64(c.PID()), 10)
	// The timeline needs a statement of its own, because PostgreSQL checks the permission to call
	// a function even in a branch that does not run.
	results := c.run(ctx, []statement{
		{sql: describeServerSQL, parameters: [][]byte{[]byte(pid)}},
		{sql: `SELECT ` + timelineSQL},
	})
	server, timeline := results[0], results[1]
	if server.err != nil || c.IsClosed() {
		return cmp.Or(server.err, timeline.err, errConnectionEnded)
	}
	l, err := decodeLayout(server.rows[0], timeline)
	if err != nil {
		return err
	}
	c.layout = l
	c.layoutIsCurrent = true
	return nil
}

// decodeLayout takes the row from describeServerSQL, and the result of asking for the timeline.
func decodeLayout(server row, timeline result) (layout, error) {
	startTime := server[0]
	if startTime == nil {
		return layout{}, trust.ErrStandby
	}
	l := layout{
		readOnly:     parseBool(server[1]),
		pooled:       parseBool(server[2]),
		hasOwnSchema: parseBool(server[3]),
	}
	l.locateTable(strings.Fields(string(server[4])))
	if timeline.err == nil {
		l.epoch = trust.Epoch(parseInt(timeline.rows[0][0]))
	} else {
		l.epoch = trust.Epoch(parseInt(startTime))
		l.epochIsStartTime = true
	}
	return l, nil
}

// locateTable takes the qualified names of those of leaderexec's tables and sequences that exist.
func (l *layout) locateTable(relations []string) {
	inOwn := slices.Contains(relations, ownSchema.table())
	inPublic := slices.Contains(relations, publicSchema.table())
	switch {
	case inOwn && inPublic:
		l.twoTables = true
	case inOwn:
		l.schema = ownSchema
	case inPublic:
		l.schema = publicSchema
	}
	if l.hasTable() {
		l.hasSequence = slices.Contains(relations, l.schema.sequence())
	} else {
		l.hasSequence = len(relations) > 0
	}
}

// createTable creates whichever of the schema, the sequence and the table are missing. Losing a
// race with another process is not an error. The next inspection shows what exists.
func (c *connection) createTable(ctx context.Context, in schema) error {
	sql := in.createTableSQL()
	// Even with IF NOT EXISTS, CREATE SCHEMA needs a permission that the user may lack.
	if in == ownSchema && !c.layout.hasOwnSchema {
		sql = createOwnSchemaSQL + sql
	}
	c.layoutIsCurrent = false
	err := c.Exec(ctx, sql).Close()
	if hasCode(err, creationRaceCodes...) {
		return nil
	}
	return err
}
