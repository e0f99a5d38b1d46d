package postgres

// Each statement takes its rows as one JSON array in $1. The requests of a thousand jobs therefore
// cost one commit, and no transaction holds locks while it waits for more input from the network.
//
// In the SQL, t is a row of the table, and w is a wanted change from $1.

const (
	// timelineSQL is the server's timeline, which changes with each promotion. It fails on a
	// standby, whose rows may be outdated.
	timelineSQL = `('x' || pg_catalog.substr(pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_lsn()), 1, 8))` +
		`::bit(32)::bigint`
	// startTimeSQL is the epoch on a server that refuses timelineSQL. It is NULL on a standby.
	startTimeSQL = `CASE WHEN NOT pg_catalog.pg_is_in_recovery()
		THEN (extract(epoch FROM pg_catalog.pg_postmaster_start_time()) * 1000000)::bigint END`

	// inEitherSchemaSQL is a condition on pg_class. Unlike to_regclass, it needs no permission on
	// the schemas.
	inEitherSchemaSQL = `relnamespace IN (pg_catalog.to_regnamespace('` + string(ownSchema) + `'),
		pg_catalog.to_regnamespace('` + string(publicSchema) + `'))`
	// tableCountSQL is the number of schemas that have the table.
	tableCountSQL = `(SELECT pg_catalog.count(*) FROM pg_catalog.pg_class
		WHERE relname = '` + tableName + `' AND ` + inEitherSchemaSQL + `)`

	// durableCommitSQL is always true, and is evaluated for its effect on the transaction. It makes
	// the commit wait for the disk and any synchronous standby, and has the server send its warning
	// if that wait is cancelled.
	durableCommitSQL = `(SELECT pg_catalog.set_config('synchronous_commit', 'on', true)
		|| pg_catalog.set_config('client_min_messages', 'warning', true)) <> ''`
	// shortLockTimeoutSQL is likewise always true. It limits the wait of an insert, which cannot
	// skip a row that another transaction is writing.
	shortLockTimeoutSQL = `(SELECT pg_catalog.set_config('lock_timeout', '100ms', true)) <> ''`

	// changesSQL turns $1, an array of [change], into the rows w.
	changesSQL = `pg_catalog.json_to_recordset($1) AS w(namespace text, name text,
		base bigint, epoch bigint, confirms boolean, urgent boolean,
		holder text, seconds integer, acquired bigint, renewed bigint, transitions integer, notes text)`
	sameKeySQL = `t.namespace = w.namespace AND t.name = w.name`

	// leaseColumnsSQL lists the columns that [decodeLease] reads.
	leaseColumnsSQL = `namespace, name, version,
		holder, duration_seconds, acquired_micros, renewed_micros, transitions, notes`
	// returnAndNotifySQL ends each write of a Lease. It returns the version, and notifies watchers.
	returnAndNotifySQL = `RETURNING t.namespace, t.name, t.version,
		pg_catalog.pg_notify('leaderexec', t.namespace || '/' || t.name)`

	listenSQL = `LISTEN leaderexec`
)

// sqlFor returns the statement for an operation on a server with this layout.
func (l layout) sqlFor(op operation) string {
	switch op {
	case updating:
		return l.updateSQL()
	case inserting:
		return l.insertSQL()
	case deleting:
		return l.skipLockedSQL(`DELETE FROM ` + l.schema.table() + ` AS t USING`)
	case stamping:
		return l.stampSQL()
	case deduplicating:
		return l.deduplicateSQL()
	case getting:
		return l.getSQL()
	case listing:
		return l.listSQL()
	default:
		return listenSQL
	}
}

func (l layout) updateSQL() string {
	return l.skipLockedSQL(`UPDATE ` + l.schema.table() + ` AS t SET
		version = CASE WHEN w.confirms THEN t.version ELSE greatest(t.version + 1, ` + l.nextVersionSQL() + `) END,
		timeline = w.epoch, holder = w.holder, duration_seconds = w.seconds,
		acquired_micros = w.acquired, renewed_micros = w.renewed,
		transitions = w.transitions, notes = w.notes::json
		FROM`)
}

// skipLockedSQL completes an UPDATE ... FROM or a DELETE ... USING, so that it writes only rows that
// still have their base version, and never waits for a row that another session has locked.
//
// The statement returns each written row with its version. It also returns, with a NULL version,
// each row that had its base version when the statement began. A row that appears only with NULL
// was therefore locked, and one that does not appear is a conflict.
func (l layout) skipLockedSQL(write string) string {
	atBaseVersion := `SELECT FROM ` + l.schema.table() + ` AS t WHERE ` + sameKeySQL + ` AND t.version = w.base`
	return `WITH allowed AS (` + l.allowedChangesSQL() + `),
		locked AS (SELECT w.* FROM allowed AS w, LATERAL (` + atBaseVersion + ` FOR UPDATE SKIP LOCKED) AS mine),
		written AS (` + write + ` locked AS w
			WHERE ` + sameKeySQL + ` AND t.version = w.base ` + returnAndNotifySQL + `)
		SELECT namespace, name, version FROM written
		UNION ALL SELECT namespace, name, NULL FROM allowed AS w, LATERAL (` + atBaseVersion + ` OFFSET 0) AS seen`
}

// insertSQL returns each row that it has created, with its version. In a table without a primary key
// it creates only urgent rows, and returns the other missing ones with a NULL version.
func (l layout) insertSQL() string {
	table := l.schema.table()
	return `WITH missing AS (SELECT *, urgent IS TRUE OR NOT ` + l.lacksKeySQL() + ` AS insertable
			FROM (` + l.allowedChangesSQL() + `) AS w
			WHERE ` + shortLockTimeoutSQL + ` AND NOT EXISTS (SELECT FROM ` + table + ` AS t WHERE ` + sameKeySQL + `)),
		written AS (INSERT INTO ` + table + ` AS t (timeline, ` + leaseColumnsSQL + `)
			SELECT epoch, namespace, name, ` + l.nextVersionSQL() + `,
				holder, seconds, acquired, renewed, transitions, notes::json
			FROM missing WHERE insertable ORDER BY namespace, name
			ON CONFLICT DO NOTHING ` + returnAndNotifySQL + `)
		SELECT namespace, name, version FROM written
		UNION ALL SELECT namespace, name, NULL FROM missing WHERE NOT insertable`
}

// deduplicateSQL deletes each row whose key also has a newer one. It returns whether the search is
// finished, because the restored rows have arrived or the table has its primary key.
func (l layout) deduplicateSQL() string {
	table := l.schema.table()
	return `WITH deleted AS (DELETE FROM ` + table + ` AS t USING ` + table + ` AS w
			WHERE ` + shortLockTimeoutSQL + ` AND ` + l.lacksKeySQL() + `
				AND ` + sameKeySQL + ` AND t.version < w.version RETURNING 1)
		SELECT EXISTS (SELECT FROM deleted) OR NOT ` + l.lacksKeySQL()
}

func (l layout) lacksKeySQL() string {
	return `(NOT EXISTS (SELECT FROM pg_catalog.pg_index
		WHERE indrelid = '` + l.schema.table() + `'::regclass AND indisunique))`
}

// stampSQL stores a [trust.Stamp], unless the table has a greater age for the same epoch.
func (l layout) stampSQL() string {
	return `INSERT INTO ` + l.schema.table() + ` AS stamp (namespace, name, version, timeline, duration_seconds)
		SELECT '` + l.stampNamespace() + `', '', 1, epoch, seconds
		FROM (` + l.allowedChangesSQL() + `) AS w WHERE ` + shortLockTimeoutSQL + `
		ON CONFLICT (namespace, name) DO UPDATE
		SET timeline = excluded.timeline, duration_seconds = excluded.duration_seconds
		WHERE stamp.timeline <> excluded.timeline OR stamp.duration_seconds < excluded.duration_seconds`
}

// getSQL reads the named Leases. OFFSET 0 keeps the planner from scanning the whole table.
func (l layout) getSQL() string {
	oneLease := `SELECT ` + leaseColumnsSQL + ` FROM ` + l.schema.table() + ` AS t WHERE ` + sameKeySQL + ` OFFSET 0`
	return l.withTableStateSQL(`SELECT found.* FROM ` + changesSQL + `, LATERAL (` + oneLease + `) AS found`)
}

// listSQL reads the Leases of a namespace, or of all if that is empty. It leaves out the stamps.
func (l layout) listSQL() string {
	leases := `SELECT ` + leaseColumnsSQL + ` FROM ` + l.schema.table() + `
		WHERE name <> '' AND (SELECT w.namespace FROM ` + changesSQL + `) IN (namespace, '')`
	return l.withTableStateSQL(leases) + ` ORDER BY namespace, name`
}

// withTableStateSQL puts the columns of a [tableState] before those of each Lease that a query
// returns. If the query returns none, there is still one row, with NULL in the Lease's columns.
func (l layout) withTableStateSQL(leases string) string {
	table := l.schema.table()
	return `SELECT ` + l.epochSQL() + `, stamp.timeline, stamp.age,
			` + tableCountSQL + `, '` + table + `'::regclass::oid,
			(SELECT pg_catalog.row_security_active('` + table + `'::regclass)), ` + l.lacksKeySQL() + `, leases.*
		FROM (SELECT) AS always
		LEFT JOIN (SELECT timeline, duration_seconds AS age FROM ` + table + `
			WHERE namespace = '` + l.stampNamespace() + `' AND name = '') AS stamp ON true
		LEFT JOIN (` + leases + `) AS leases ON true`
}

// allowedChangesSQL selects the changes that may be written. It leaves out those that were decided
// before a failover, and all of them while there are two tables. Those fail as conflicts, and the
// read that follows a conflict finds the cause.
func (l layout) allowedChangesSQL() string {
	return `SELECT * FROM ` + changesSQL + `
		WHERE ` + durableCommitSQL + ` AND ` + tableCountSQL + ` = 1 AND epoch = ` + l.epochSQL()
}

// nextVersionSQL takes a version from the sequence. A failover can set the sequence back, so it is
// first advanced to the server's clock, in microseconds, if it is behind that.
func (l layout) nextVersionSQL() string {
	sequence := l.schema.sequence()
	return `(SELECT CASE WHEN counted >= micros THEN counted ELSE pg_catalog.setval('` + sequence + `', micros) END
		FROM (SELECT pg_catalog.nextval('` + sequence + `') AS counted,
			(extract(epoch FROM pg_catalog.clock_timestamp()) * 1000000)::bigint AS micros) AS next)`
}

func (l layout) epochSQL() string {
	if l.epochIsStartTime {
		return `(SELECT ` + startTimeSQL + `)`
	}
	return `(SELECT ` + timelineSQL + `)`
}

// stampNamespace gives each kind of epoch its own stamp row. One table can need both, because its
// users may differ in whether they are allowed to read the timeline.
func (l layout) stampNamespace() string {
	if l.epochIsStartTime {
		return "start time"
	}
	return ""
}
