package postgres

import (
	"encoding/json"
	"strconv"
	"time"

	"leaderexec/lock/lease"
)

// Each statement takes its rows as one JSON array in $1. So the requests of a thousand jobs
// cost one commit, and no transaction stays open, holding locks, while more of it is on the network.

const (
	// currentTimeline changes with each promotion. It fails on a standby, whose rows may be old.
	currentTimeline = `('x' || pg_catalog.substr(pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_lsn()), 1, 8))::bit(32)::bigint`
	// currentStartTime is for a server that refuses those functions. It is NULL on a standby.
	currentStartTime = `CASE WHEN NOT pg_catalog.pg_is_in_recovery() THEN (extract(epoch FROM pg_catalog.pg_postmaster_start_time()) * 1000000)::bigint END`

	// inEitherSchema filters pg_class. Unlike to_regclass, it needs no permission on the schemas.
	inEitherSchema = `relnamespace IN (pg_catalog.to_regnamespace('` + string(ownSchema) + `'), pg_catalog.to_regnamespace('` + string(publicSchema) + `'))`
	tableCount     = `(SELECT pg_catalog.count(*) FROM pg_catalog.pg_class WHERE relname = '` + tableName + `' AND ` + inEitherSchema + `)`

	// durable has the commit wait for the disk and for any synchronous standby, and lets us hear if that wait is cancelled.
	durable = `(SELECT pg_catalog.set_config('synchronous_commit', 'on', true) || pg_catalog.set_config('client_min_messages', 'warning', true)) <> ''`
	// impatient is for an insert, which cannot skip a row that another transaction is writing.
	impatient = `(SELECT pg_catalog.set_config('lock_timeout', '100ms', true)) <> ''`

	columns = `namespace, name, version, holder, duration_seconds, acquired_micros, renewed_micros, transitions, notes`
	// announced ends each write. It tells the watchers.
	announced = ` RETURNING t.namespace, t.name, t.version, pg_catalog.pg_notify('leaderexec', t.namespace || '/' || t.name)`

	listen = `LISTEN leaderexec`
)

// A change is one element of a statement's $1. A read sets only the first two fields.
type change struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Base is the version that the row must still have, and Epoch is the one in which the write was decided.
	Base  uint64 `json:"base,omitempty"`
	Epoch epoch  `json:"epoch,omitempty"`
	// Confirms writes the row again under the same version.
	Confirms    bool        `json:"confirms,omitempty"`
	Holder      string      `json:"holder"`
	Seconds     int32       `json:"seconds"`
	Acquired    lease.Stamp `json:"acquired"`
	Renewed     lease.Stamp `json:"renewed"`
	Transitions int32       `json:"transitions"`
	Notes       string      `json:"notes,omitempty"`
}

func (c change) key() key { return key{c.Namespace, c.Name} }

const changes = `pg_catalog.json_to_recordset($1) AS w(namespace text, name text, base bigint, epoch bigint, confirms boolean,
	holder text, seconds integer, acquired bigint, renewed bigint, transitions integer, notes text)`

// An operation is a kind of request. A batch has them in this order, so renewals go first.
type operation uint8

const (
	updating operation = iota
	inserting
	deleting
	stamping
	listening
	getting
	listing
)

// writesLease reports whether the operation changes a Lease's row.
func (o operation) writesLease() bool { return o <= deleting }

// statementFor returns the SQL for a server with the given layout.
func (l layout) statementFor(o operation) string {
	table := l.schema.table()
	switch o {
	case updating:
		return l.onLockedRows(`UPDATE ` + table + ` AS t SET version = CASE WHEN w.confirms THEN t.version ELSE greatest(t.version + 1, ` + l.nextVersion() + `) END,
			timeline = w.epoch, holder = w.holder, duration_seconds = w.seconds, acquired_micros = w.acquired, renewed_micros = w.renewed,
			transitions = w.transitions, notes = w.notes::json FROM`)
	case deleting:
		return l.onLockedRows(`DELETE FROM ` + table + ` AS t USING`)
	case inserting:
		return `INSERT INTO ` + table + ` AS t (timeline, ` + columns + `)
			SELECT epoch, namespace, name, ` + l.nextVersion() + `, holder, seconds, acquired, renewed, transitions, notes::json FROM (` + l.allowedChanges() + `) AS w
			WHERE ` + impatient + ` AND NOT EXISTS (SELECT FROM ` + table + ` AS t WHERE ` + sameKey + `)
			ORDER BY namespace, name ON CONFLICT DO NOTHING` + announced
	case stamping:
		return `INSERT INTO ` + table + ` AS stamp (namespace, name, version, timeline, duration_seconds)
			SELECT '` + l.stampNamespace() + `', '', 1, epoch, seconds FROM (` + l.allowedChanges() + `) AS w WHERE ` + impatient + `
			ON CONFLICT (namespace, name) DO UPDATE SET timeline = excluded.timeline, duration_seconds = excluded.duration_seconds
			WHERE stamp.timeline <> excluded.timeline OR stamp.duration_seconds < excluded.duration_seconds`
	case getting:
		// OFFSET keeps the planner from reading the whole table for one row.
		return l.withTableState(`SELECT found.* FROM ` + changes + `, LATERAL (SELECT ` + columns + ` FROM ` + table + ` AS t WHERE ` + sameKey + ` OFFSET 0) AS found`)
	case listing:
		inNamespace := `name <> '' AND (SELECT w.namespace FROM ` + changes + `) IN (namespace, '')`
		return l.withTableState(`SELECT `+columns+` FROM `+table+` WHERE `+inNamespace) + ` ORDER BY namespace, name`
	default:
		return listen
	}
}

const sameKey = `t.namespace = w.namespace AND t.name = w.name`

func (l layout) currentEpoch() string {
	if l.byStartTime {
		return `(SELECT ` + currentStartTime + `)`
	}
	return `(SELECT ` + currentTimeline + `)`
}

// stampNamespace keeps the two kinds of epoch apart, since the users of one table may differ in their permissions.
func (l layout) stampNamespace() string {
	if l.byStartTime {
		return "start time"
	}
	return ""
}

// nextVersion has the clock as its floor, since a failover may take the sequence back.
func (l layout) nextVersion() string {
	sequence := l.schema.sequence()
	return `(SELECT CASE WHEN counted >= micros THEN counted ELSE pg_catalog.setval('` + sequence + `', micros) END FROM (SELECT
		pg_catalog.nextval('` + sequence + `') AS counted, (extract(epoch FROM pg_catalog.clock_timestamp()) * 1000000)::bigint AS micros) AS next)`
}

// allowedChanges leaves out those that were decided before a failover, and all of them while there are two tables.
// They then fail as conflicts, and the read that follows finds the cause.
func (l layout) allowedChanges() string {
	return `SELECT * FROM ` + changes + ` WHERE ` + durable + ` AND ` + tableCount + ` = 1 AND epoch = ` + l.currentEpoch()
}

// onLockedRows completes an update or a deletion, which never waits for a row that someone else has locked.
// Besides each row that it wrote, it returns with no version each that still had the right one.
func (l layout) onLockedRows(write string) string {
	unchanged := `SELECT FROM ` + l.schema.table() + ` AS t WHERE ` + sameKey + ` AND t.version = w.base`
	return `WITH allowed AS (` + l.allowedChanges() + `),
		locked AS (SELECT w.* FROM allowed AS w, LATERAL (` + unchanged + ` FOR UPDATE SKIP LOCKED) AS mine),
		written AS (` + write + ` locked AS w WHERE ` + sameKey + ` AND t.version = w.base` + announced + `)
		SELECT namespace, name, version FROM written
		UNION ALL SELECT namespace, name, NULL FROM allowed AS w, LATERAL (` + unchanged + ` OFFSET 0) AS seen`
}

// withTableState puts the values of a [tableState] before each Lease's columns. It returns one row even if there is no Lease.
func (l layout) withTableState(leases string) string {
	table := l.schema.table()
	return `SELECT ` + l.currentEpoch() + `, stamp.timeline, stamp.age, ` + tableCount + `, '` + table + `'::regclass::oid,
		(SELECT pg_catalog.row_security_active('` + table + `'::regclass)), leases.* FROM (SELECT) AS always
		LEFT JOIN (SELECT timeline, duration_seconds AS age FROM ` + table + ` WHERE namespace = '` + l.stampNamespace() + `' AND name = '') AS stamp ON true
		LEFT JOIN (` + leases + `) AS leases ON true`
}

// A tableState comes with every read.
type tableState struct {
	// epoch is 0 on a standby.
	epoch  epoch
	stamp  stamp
	tables int64
	// id is the table's OID, which a move keeps and a restore does not.
	id          int64
	rowSecurity bool
}

const tableStateColumns = 6

func decodeTableState(values row) tableState {
	return tableState{
		epoch:       epoch(number(values[0])),
		stamp:       stamp{epoch(number(values[1])), time.Duration(number(values[2])) * time.Second},
		tables:      number(values[3]),
		id:          number(values[4]),
		rowSecurity: isTrue(values[5]),
	}
}

// decodeLease takes the values of the columns.
func decodeLease(values row) lease.Record {
	r := lease.Record{Namespace: string(values[0]), Name: string(values[1]), Version: uint64(max(number(values[2]), 1)), Spec: lease.Spec{
		Holder: string(values[3]), Seconds: int32(number(values[4])), Acquired: lease.Stamp(number(values[5])), Renewed: lease.Stamp(number(values[6])),
		Transitions: int32(number(values[7])),
	}}
	_ = json.Unmarshal(values[8], &r.Notes) // A note that is garbage reads as absent.
	return r
}

func number(text []byte) int64 {
	n, _ := strconv.ParseInt(string(text), 10, 64)
	return n
}

func isTrue(text []byte) bool { return string(text) == "t" }
