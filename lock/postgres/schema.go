package postgres

import "strings"

// The names have their schema, so that no search_path can move the lock. docs/format.md describes the table.
const (
	table    = "public.leaderexec_leases"
	sequence = "public.leaderexec_versions"
)

// schema leaves half of each page free, so that a renewal stays on its page and needs no new index entry.
const schema = `CREATE SEQUENCE IF NOT EXISTS ` + sequence + `;
CREATE TABLE IF NOT EXISTS ` + table + ` (
    namespace text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    format integer NOT NULL DEFAULT 1,
    version bigint NOT NULL,
    timeline bigint NOT NULL,
    holder text NOT NULL DEFAULT '',
    duration_seconds integer NOT NULL DEFAULT 0,
    acquired_micros bigint NOT NULL DEFAULT 0,
    renewed_micros bigint NOT NULL DEFAULT 0,
    transitions integer NOT NULL DEFAULT 0,
    notes json NOT NULL DEFAULT '{}',
    PRIMARY KEY (namespace, name)
) WITH (fillfactor = 50);
`

// Grants is the SQL that makes the table, and lets the Address's user work with it, or only read it.
func (a *Address) Grants(onlyRead bool) string {
	user := `"` + strings.ReplaceAll(a.config.User, `"`, `""`) + `"`
	usage := schema + "GRANT USAGE ON SCHEMA public TO " + user + ";\n"
	if onlyRead {
		return usage + "GRANT SELECT ON " + table + " TO " + user + ";\n"
	}
	return usage + "GRANT SELECT, INSERT, UPDATE, DELETE ON " + table + " TO " + user + ";\n" +
		"GRANT USAGE, UPDATE ON SEQUENCE " + sequence + " TO " + user + ";\n"
}

const (
	// timelineNow changes with each promotion. It fails on a standby, whose rows may be old.
	timelineNow = `('x' || pg_catalog.substr(pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_lsn()), 1, 8))::bit(32)::bigint`

	columns = `namespace, name, version, holder, duration_seconds, acquired_micros, renewed_micros, transitions, notes`

	// readOne also gives the server's timeline, and the table's stamp.
	readOne = `SELECT ` + timelineNow + `, stamped, age, ` + columns + ` FROM (SELECT) AS always
		LEFT JOIN (SELECT timeline AS stamped, duration_seconds AS age FROM ` + table + ` WHERE namespace = '' AND name = '') AS stamp ON true
		LEFT JOIN ` + table + ` ON namespace = $1 AND name = $2`
	readNothing = `SELECT ` + timelineNow
	readAll     = `SELECT ` + columns + ` FROM ` + table + ` WHERE name <> '' AND $1 IN (namespace, '') AND ` + timelineNow + ` > 0 ORDER BY namespace, name`

	// nextVersion has the clock as its floor, since a failover may take the sequence back.
	nextVersion = `(SELECT CASE WHEN counted >= micros THEN counted ELSE pg_catalog.setval('` + sequence + `', micros) END FROM (SELECT
		pg_catalog.nextval('` + sequence + `') AS counted, (extract(epoch FROM pg_catalog.clock_timestamp()) * 1000000)::bigint AS micros) AS next)`

	// announced ends each write. It tells the watchers, and has the commit wait for the disk and for any synchronous standby.
	announced = ` RETURNING version, pg_catalog.pg_notify('leaderexec', namespace || '/' || name), pg_catalog.set_config('synchronous_commit', 'on', true)`
	listen    = `LISTEN leaderexec; SET plan_cache_mode = force_generic_plan`

	// A write names the timeline that it was decided on, as $3.
	insert = `INSERT INTO ` + table + ` (timeline, ` + columns + `) SELECT $3::bigint, $1, $2, ` + nextVersion + `, $4, $5::integer, $6::bigint, $7::bigint, $8::integer, $9::json
		WHERE ` + timelineNow + ` = $3 ON CONFLICT DO NOTHING` + announced
	update = `UPDATE ` + table + ` SET version = greatest(version + 1, ` + nextVersion + `), timeline = $3, holder = $4, duration_seconds = $5,
		acquired_micros = $6, renewed_micros = $7, transitions = $8, notes = $9 WHERE namespace = $1 AND name = $2 AND version = $10 AND ` + timelineNow + ` = $3` + announced
	remove = `DELETE FROM ` + table + ` WHERE namespace = $1 AND name = $2 AND version = $3` + announced

	stampTable = `INSERT INTO ` + table + ` AS stamp (namespace, name, version, timeline, duration_seconds) SELECT '', '', 1, $1::bigint, $2::integer
		WHERE ` + timelineNow + ` = $1 ON CONFLICT (namespace, name) DO UPDATE SET timeline = $1, duration_seconds = $2
		WHERE stamp.timeline <> $1 OR stamp.duration_seconds < $2`
)
