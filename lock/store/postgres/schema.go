package postgres

import "strings"

// A schema is where the table is. Every statement names it, so that no search_path can move the lock.
type schema string

const (
	// ownSchema keeps a new table out of sight of migration tools, which look only at the default schema.
	ownSchema schema = "leaderexec"
	// publicSchema is where release 0.3.0 puts the table. One that is there stays in use.
	publicSchema schema = "public"
)

// docs/format.md describes the table.
const (
	tableName    = "leaderexec_leases"
	sequenceName = "leaderexec_versions"
)

func (s schema) table() string    { return string(s) + "." + tableName }
func (s schema) sequence() string { return string(s) + "." + sequenceName }

// definition leaves half of each page free, so that a renewal stays on its page and needs no new index entry.
func (s schema) definition() string {
	return `CREATE SEQUENCE IF NOT EXISTS ` + s.sequence() + `;
CREATE TABLE IF NOT EXISTS ` + s.table() + ` (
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
}

const createOwnSchema = "CREATE SCHEMA IF NOT EXISTS " + string(ownSchema) + ";\n"

// Grants is the SQL that creates the table unless either schema has it, and lets the Address's user work with it, or only read it.
// The user's name goes in a setting, since it could otherwise end the quoted block.
func (a *Address) Grants(onlyRead bool) string {
	grant := func(what string) string {
		return "    EXECUTE format('GRANT " + what + " TO %I', home, current_setting('leaderexec.grantee'));\n"
	}
	grants := grant("USAGE ON SCHEMA %I")
	if onlyRead {
		grants += grant("SELECT ON %I." + tableName)
	} else {
		grants += grant("SELECT, INSERT, UPDATE, DELETE ON %I." + tableName)
		grants += grant("USAGE, UPDATE ON SEQUENCE %I." + sequenceName)
	}
	create := "        " + strings.ReplaceAll(strings.TrimSpace(createOwnSchema+ownSchema.definition()), "\n", "\n        ")
	return `BEGIN;
SET LOCAL leaderexec.grantee = "` + strings.ReplaceAll(a.config.User, `"`, `""`) + `";
DO $$
DECLARE
    home text := '` + string(ownSchema) + `';
BEGIN
    IF EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'public' AND tablename = '` + tableName + `') THEN
        home := 'public';
    ELSE
` + create + `
    END IF;
` + grants + `END
$$;
COMMIT;
`
}
