package testscripts

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/database"
)

// The table is in a schema of its own, unless release 0.3.0 has put it in public.

func (s *scene) wantTableIn(schemas string) {
	s.Helper()
	if got := s.sql("SELECT string_agg(schemaname, ' ' ORDER BY schemaname) FROM pg_tables WHERE tablename = 'leaderexec_leases'"); got != schemas {
		s.Fatalf("the table is in %q, want %q", got, schemas)
	}
}

func TestAMigrationToolDoesNotSeeTheTable(t *testing.T) {
	s := newScene(t)
	store := s.postgresStore()
	s.runLine(0, "--lease=prod --identity=freeze --hold=1h"+store)
	s.sql("CREATE TABLE public.obsolete (n integer); ALTER TABLE obsolete OWNER TO " + database.User)
	s.check(os.MkdirAll(s.path("migrations/versions"), 0o755))
	s.write("alembic.ini", "[alembic]\nscript_location = migrations\n")
	s.write("migrations/script.py.mako", `from alembic import op
import sqlalchemy as sa
${imports if imports else ""}
revision = ${repr(up_revision)}
down_revision = ${repr(down_revision)}
def upgrade():
    ${upgrades if upgrades else "pass"}
`)
	s.write("migrations/env.py", `import sqlalchemy as sa
from alembic import context
models = sa.MetaData()
sa.Table("orders", models, sa.Column("id", sa.Integer, primary_key=True))
with sa.create_engine("`+strings.Replace(sharedPostgres.get().URL(s.database), "postgres:", "postgresql+psycopg2:", 1)+`").begin() as connection:
    context.configure(connection=connection, target_metadata=models)
    context.run_migrations()
`)
	alembic := os.Getenv("LEADEREXEC_TEST_ALEMBIC")
	s.run(0, alembic, "revision", "--autogenerate")
	s.runLine(0, "--lease=job --once=v1"+store, alembic, "upgrade", "head")

	// Flyway and Prisma refuse a default schema that has anything in it, so nothing else of ours may be there either.
	const inPublic = "SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind <> 'i'"
	if got := s.sql(inPublic); got != "alembic_version orders orders_id_seq" {
		s.Fatalf("public has %q", got)
	}
	s.wantIn(s.runLine(123, "--lease=prod --no-wait"+store+" true"), "held by freeze")
}

// moveSQL is the changelog's, from the schema with the given name.
func moveSQL(from string) string {
	blocks := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../CHANGELOG.md"))), -1)
	return blocks[slices.IndexFunc(blocks, func(block []string) bool { return strings.Contains(block[1], "ALTER TABLE "+from+".") })][1]
}

func TestTheTableIsMovedAndMovedBack(t *testing.T) {
	s := newScene(t)
	store := s.postgresStore()
	old := binary{s, lastRelease.get(), store}
	old.run(0, "--lease=job --once=v1 true")
	s.sql(s.runLine(0, "rbac"+store))
	a := s.leader("a", fastRetry+store, "")
	b := s.standby("b", fastRetry+store, "")
	s.wantTableIn("public")

	s.sql(moveSQL("public"))
	s.wantTableIn("leaderexec")
	a.stillLeadsOnPostgres(sharedPostgres.get(), s.database, 3)
	s.wantIn(s.runLine(0, "--lease=job --once=v1"+store+" false"), "settled: succeeded")

	s.sql(moveSQL("leaderexec"))
	a.stillLeadsOnPostgres(sharedPostgres.get(), s.database, 3)
	s.wantIn(old.run(0, "--lease=job --once=v1 false"), "settled: succeeded")
	old.run(123, "--lease=job --no-wait true")
	s.wantTableIn("public")
	s.wantNotIn(a.log()+b.log(), "error")
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
}

func TestTwoTablesStopEveryJob(t *testing.T) {
	s := newScene(t)
	store := s.postgresStore()
	a := s.leader("a", shortLease+store, "")
	binary{s, lastRelease.get(), store}.run(0, "--lease=other true")
	s.wantTableIn("leaderexec public")
	a.awaitExit(75)
	s.wantError(a.log(), "both public.leaderexec_leases and leaderexec.leaderexec_leases exist", "drop one table along with the sequence")
	s.wantStoreError(sharedPostgres.get().URL(s.database), "both public.leaderexec_leases and", "drop one table along with the sequence")
	s.sql("DROP TABLE leaderexec.leaderexec_leases")
	s.runLine(0, "--lease=job"+store+" true")
}

func TestATableThatDisappearsIsAnErrorAndComesBackInItsPlace(t *testing.T) {
	eachCase(t, map[string]string{"its own schema": "leaderexec", "public": "public"}, func(s *scene, schema string) {
		store := s.postgresStore()
		if schema == "public" {
			s.createTableAsTheLastRelease(store)
		}
		a := s.leader("a", fastRetry+store, "")
		s.sql("DROP TABLE leaderexec_leases")
		a.stillLeadsOnPostgres(sharedPostgres.get(), s.database, 2)
		s.wantError(a.log(), "has disappeared", "keys, holds and pauses were lost")
		s.wantTableIn(schema)
	})
}

func TestANewProcessNoticesThatTheTableWasDropped(t *testing.T) {
	s := newScene(t)
	store := s.postgresStore()
	s.wantNotIn(s.runLine(0, "--lease=job"+store+" true"), "error")
	s.sql("DROP TABLE leaderexec_leases")
	s.wantError(s.runLine(0, "--lease=job"+store+" true"), "has disappeared")
	s.sql("DROP SEQUENCE leaderexec_versions")
	s.wantNotIn(s.runLine(0, "--lease=job"+store+" true"), "error")
}

func TestATableThatGoesBackInTimeIsAnError(t *testing.T) {
	eachCase(t, map[string]string{
		"its rows are restored": "TRUNCATE leaderexec_leases; INSERT INTO leaderexec_leases TABLE backup",
		"all of it is restored": `DROP TABLE leaderexec_leases; ALTER TABLE backup OWNER TO ` + database.User + `;
			ALTER TABLE backup SET SCHEMA leaderexec; ALTER TABLE backup RENAME TO leaderexec_leases`,
	}, func(s *scene, restore string) {
		store := s.postgresStore()
		a := s.leader("a", fastRetry+store, "")
		s.sql("CREATE TABLE backup (LIKE leaderexec_leases INCLUDING ALL); INSERT INTO backup TABLE leaderexec_leases")
		a.stillLeadsOnPostgres(sharedPostgres.get(), s.database, 2)
		s.sql(restore)
		a.awaitLog("keys, holds and pauses were lost")
		s.wantError(a.log(), "restore", "keys, holds and pauses were lost")
	})
}
