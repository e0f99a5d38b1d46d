package postgres

import "strings"

// A schema is the PostgreSQL schema that holds the table. Every statement names it explicitly, so
// that a search_path cannot lead candidates to different tables.
type schema string

const (
	// ownSchema is where a new table is created. That hides it from migration tools, which look
	// only at the default schema.
	ownSchema schema = "leaderexec"
	// publicSchema is where release 0.3.0 creates the table. A table found there stays in use.
	publicSchema schema = "public"
)

// docs/reference/format.md describes the table.
const (
	tableName    = "leaderexec_leases"
	sequenceName = "leaderexec_versions"
)

func (s schema) table() string    { return string(s) + "." + tableName }
func (s schema) sequence() string { return string(s) + "." + sequenceName }

// createTableSQL creates the sequence and the table. The fill factor leaves half of each page free,
// so that a renewed row stays on its page and needs no new index entry.
func (s schema) createTableSQL() string {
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

const createOwnSchemaSQL = "CREATE SCHEMA IF NOT EXISTS " + string(ownSchema) + ";\n"

// Grants returns SQL for an administrator to run. It creates the table unless either schema has it,
// and lets the Address's user read and write it, or only read it.
//
// The user's name is passed in a setting, because a name containing $$ would end the DO block.
func (a *Address) Grants(readOnly bool) string {
	grant := func(what string) string {
		return "    EXECUTE format('GRANT " + what + " TO %I', home, current_setting('leaderexec.grantee'));\n"
	}
	grants := grant("USAGE ON SCHEMA %I")
	if readOnly {
		grants += grant("SELECT ON %I." + tableName)
	} else {
		grants += grant("SELECT, INSERT, UPDATE, DELETE ON %I." + tableName)
		grants += grant("USAGE, UPDATE ON SEQUENCE %I." + sequenceName)
	}
	const indent = "        "
	create := strings.TrimSpace(createOwnSchemaSQL + ownSchema.createTableSQL())
	create = indent + strings.ReplaceAll(create, "\n", "\n"+indent)
	quotedUser := `"` + strings.ReplaceAll(a.config.User, `"`, `""`) + `"`
	return `BEGIN;
SET LOCAL leaderexec.grantee = ` + quotedUser + `;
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
