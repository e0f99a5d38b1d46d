package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// A layout is what a server has and allows.
type layout struct {
	// schema is empty unless exactly one has the table.
	schema       schema
	twoTables    bool
	hasOwnSchema bool
	// hasSequence is about the table's schema, or either if there is no table.
	hasSequence bool

	epoch epoch
	// byStartTime is set if the server refuses the functions that give its timeline, as Aurora does.
	byStartTime bool
	readOnly    bool
	// pooled is set behind a pooler, which gives its clients a process ID of its own making.
	pooled bool
}

// describeServer also has prepared statements planned only once. Behind a pooler, that setting ends with the transaction.
const describeServer = `SELECT ` + currentStartTime + `, pg_catalog.current_setting('transaction_read_only') = 'on', pg_catalog.pg_backend_pid() <> $1::bigint,
	pg_catalog.to_regnamespace('` + string(ownSchema) + `') IS NOT NULL,
	(SELECT pg_catalog.string_agg(relnamespace::regnamespace::text || '.' || relname, ' ') FROM pg_catalog.pg_class
		WHERE relname IN ('` + tableName + `', '` + sequenceName + `') AND ` + inEitherSchema + `),
	pg_catalog.set_config('plan_cache_mode', 'force_generic_plan', pg_catalog.pg_backend_pid() <> $1::bigint)`

var errStandby = errors.New("the server is a standby")

// inspect finds the layout. It fails on a standby.
func (c *connection) inspect(ctx context.Context) error {
	pid := strconv.FormatUint(uint64(c.PID()), 10)
	// PostgreSQL checks a function's permissions even in a branch that does not run, so the timeline needs a statement of its own.
	outcomes := c.run(ctx, []statement{{sql: describeServer, parameters: [][]byte{[]byte(pid)}}, {sql: `SELECT ` + currentTimeline}})
	server, timeline := outcomes[0], outcomes[1]
	if server.err != nil || c.IsClosed() {
		return cmp.Or(server.err, timeline.err, errConnectionEnded)
	}
	values := server.rows[0]
	if values[0] == nil {
		return errStandby
	}
	l := layout{epoch: epoch(number(values[0])), byStartTime: true, readOnly: isTrue(values[1]), pooled: isTrue(values[2]), hasOwnSchema: isTrue(values[3])}
	if timeline.err == nil {
		l.epoch = epoch(number(timeline.rows[0][0]))
		l.byStartTime = false
	}
	l.locateTable(strings.Fields(string(values[4])))
	c.layout = l
	c.inspected = true
	return nil
}

func (l *layout) locateTable(relations []string) {
	inOwn, inPublic := slices.Contains(relations, ownSchema.table()), slices.Contains(relations, publicSchema.table())
	switch {
	case inOwn && inPublic:
		l.twoTables = true
	case inOwn:
		l.schema = ownSchema
	case inPublic:
		l.schema = publicSchema
	}
	l.hasSequence = slices.Contains(relations, l.schema.sequence()) || l.schema == "" && len(relations) > 0
}

// createTable also restores a missing sequence. It leaves it to the next inspection to see whether this process or another has made it.
func (c *connection) createTable(ctx context.Context, home schema) error {
	sql := home.definition()
	if home == ownSchema && !c.layout.hasOwnSchema { // Even IF NOT EXISTS needs the permission to create schemas.
		sql = createOwnSchema + sql
	}
	c.inspected = false
	if err := c.Exec(ctx, sql).Close(); !hasCode(err, madeByAnother...) {
		return err
	}
	return nil
}
