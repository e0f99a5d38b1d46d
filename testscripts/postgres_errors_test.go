package testscripts

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"leaderexec/testscripts/database"
)

// wantStoreError wants a run to end immediately with an error that has all the parts.
func (s *scene) wantStoreError(address string, parts ...string) {
	s.Helper()
	log := s.runLine(125, "--lease=job"+storeFlag+address+" true")
	s.wantError(log, parts...)
	s.wantNotIn(log, database.Password)
}

func TestPostgresNamesWhyALoginFails(t *testing.T) {
	s := newScene(t)
	server, db := s.ownPostgres(database.Options{TLS: true})
	address := server.URL(db)
	s.runLine(0, storeFlag+address+" true")
	s.wantStoreError(strings.Replace(address, "@", "x@", 1), "password authentication failed", "PGPASSWORD")
	s.wantStoreError(strings.Replace(address, ":"+database.Password, "", 1), "no password was found")
	s.wantStoreError(address+"&ssl_min_protocol_version=TLSv1.3", "does not support; remove it")
	for _, line := range []string{address + " -- true", "status " + address, "--lease=" + address + " true"} {
		said := s.runLine(125, line)
		s.wantError(said, "give it with --store")
		s.wantNotIn(said, database.Password)
	}
	s.wantStoreError(server.URL("missing"), `database "missing" does not exist`, "create that database")
	s.wantStoreError(address+"&colour=red", `"colour"`, "remove that setting")
	bare, _, _ := strings.Cut(address, "?")
	s.wantStoreError(bare+"?sslmode=verify-full", "certificate", "sslrootcert")
	s.wantStoreError(bare+"?sslmode=disable", "pg_hba.conf", "sslmode")
	s.wantStoreError(strings.Replace(sharedPostgres.get().URL("postgres"), "disable", "require", 1), "refused TLS", "turn ssl on")
}

func TestPostgresGrantsFixAMissingPermission(t *testing.T) {
	t.Parallel()
	for name, old := range map[string]bool{"old": true, "new": false} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			server, db := s.ownPostgres(database.Options{Old: old})
			must(server.SQL(db, map[bool]string{true: "REVOKE ALL ON SCHEMA public FROM PUBLIC", false: "DROP SCHEMA public"}[old]))
			// The first finds no table, and the second one that it may not use.
			for _, user := range []string{"plain", `O'd"d; \ $$ user`} {
				must(server.SQL(db, fmt.Sprintf(`CREATE USER "%s" PASSWORD '%s'`, strings.ReplaceAll(user, `"`, `""`), database.Password)))
				address := strings.Replace(server.URL(db), database.User, strings.ReplaceAll(url.UserPassword(user, database.Password).String(), "$", "%24"), 1)
				s.wantStoreError(address, "permission denied", "leaderexec rbac --store URL")
				must(server.SQL(db, s.runLine(0, "rbac"+storeFlag+address)))
				s.runLine(0, "--lease=job"+storeFlag+address+" true")
				s.runLine(0, "prune job"+storeFlag+address)
			}
			must(server.SQL(db, "CREATE USER monitor PASSWORD '"+database.Password+"'"))
			address := strings.Replace(server.URL(db), database.User, "monitor:"+database.Password, 1)
			must(server.SQL(db, s.runLine(0, "rbac --allow=status"+storeFlag+address)))
			s.runLine(0, "status --check"+storeFlag+address)
			s.wantStoreError(address, "permission denied")
		})
	}
}

func TestPostgresWaitsOutAReadOnlyServer(t *testing.T) {
	slow(t)
	s := newScene(t)
	primary, db := s.ownPostgres(database.Options{})
	replica := s.replicaOf(primary)
	s.wantError(s.runLine(125, "status"+storeFlag+replica.URL(db)), "read-only", "name the primary")
	both := storeFlag + primary.URLAt(db, replica.Address(), primary.Address())
	s.runLine(0, "--lease=job"+both+" true")

	must(primary.SQL(db, "ALTER DATABASE "+db+" SET default_transaction_read_only = on"))
	s.runLine(0, "status --check"+both)
	impatient := s.start("impatient", shortLease+" --no-wait"+both, "")
	patient := s.start("patient", longLease+storeFlag+primary.URL(db), "")
	patient.awaitLog("name the primary")
	impatient.awaitExit(125)
	s.wantError(impatient.log(), "read-only", "name the primary")
	must(primary.SQL(db, "ALTER DATABASE "+db+" RESET default_transaction_read_only"))
	patient.awaitJob()
}

func TestPostgresTakesTheSettingsThatPsqlTakes(t *testing.T) {
	s := newScene(t)
	store := s.postgresStore()
	s.runLine(0, "--lease=job"+store+"&keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3&gssencmode=disable&sslcompression=0 true")
	s.runLine(0, "--lease=job"+store+"&keepalives=0&target_session_attrs=read-write&statement_timeout=5000 true")
	s.wantStoreError(sharedPostgres.get().URL(s.database)+"&statement_timeout=abc", `"statement_timeout"`, "correct that setting")
	s.wantStoreError(sharedPostgres.get().URL(s.database)+"&channel_binding=require", "channel binding needs TLS")
	s.wantStoreError(sharedPostgres.get().URL(s.database)+"&require_auth=md5", "correct require_auth")
}

func TestPostgresRefusesRowLevelSecurity(t *testing.T) {
	s := newScene(t)
	store := s.postgresStore()
	s.leader("slot", longLease+store+threeSlots, "")
	s.sql(`ALTER TABLE leaderexec_leases ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
		CREATE POLICY hide ON leaderexec_leases USING (name <> 'job-0')`)
	s.wantStoreError(sharedPostgres.get().URL(s.database), "row-level security", "DISABLE ROW LEVEL SECURITY")
}

func TestPostgresPasswordIsChangedWithoutARestart(t *testing.T) {
	s := newScene(t)
	server, db := s.ownPostgres(database.Options{TLS: true})
	writePassword := func(password string) { s.replaceFile(".pgpass", "*:*:*:"+database.User+":"+password+"\n") }
	writePassword(database.Password)
	s.write("tab", s.cronLine("backup", "@every 1s", "-for=0"))
	a := s.crontab("a", longLease+storeFlag+strings.Replace(server.URL(db), ":"+database.Password, "", 1))
	s.awaitTicks(1, "backup")

	must(server.SQL(db, "ALTER USER "+database.User+" PASSWORD 'rotated'"))
	s.check(server.EndSessions(db))
	a.awaitLog("error: logging in to the database keeps failing")
	before := len(s.ticks("backup"))
	writePassword("rotated")
	s.awaitTicks(before+2, "backup")
	s.wantNotIn(a.log(), database.Password, "rotated")
}

func TestPostgresWaitsOutTooManyConnections(t *testing.T) {
	s := newScene(t)
	store := s.postgresStore()
	s.sql("ALTER DATABASE " + s.database + " CONNECTION LIMIT 0")
	s.wantError(s.runLine(125, "status"+store), "too many connections", "raise the limit")
	a := s.start("a", longLease+store, "")
	a.awaitLog("raise the limit")
	s.sql("ALTER DATABASE " + s.database + " CONNECTION LIMIT -1")
	a.awaitJob()
}

func TestPostgresWaitsOutAFullDisk(t *testing.T) {
	s := newScene(t)
	server, db := s.ownPostgres(database.Options{SmallDisk: true})
	must(server.SQL(db, "ALTER DATABASE "+db+" SET default_tablespace = "+database.SmallDisk))
	must(server.SQL(db, "CREATE TABLE filler (n integer) WITH (autovacuum_enabled = off)"))
	_, err := server.SQL(db, "INSERT INTO filler SELECT generate_series(1, 1000000)")
	s.wantIn(fmt.Sprint(err), "No space left")
	a := s.start("a", longLease+storeFlag+server.URL(db), "")
	a.awaitLog("the database's disk is full")
	must(server.SQL(db, "DROP TABLE filler"))
	a.awaitJob()
}

func TestPostgresNamesAnEncodingThatLacksACharacter(t *testing.T) {
	s := newScene(t)
	db := strings.ReplaceAll(s.namespace(), "-", "_")
	must(sharedPostgres.get().SQL("postgres", "CREATE DATABASE "+db+" TEMPLATE template0 ENCODING LATIN1 OWNER "+database.User))
	s.wantStoreError(sharedPostgres.get().URL(db)+" --message=東京", "LATIN1", "use a database in UTF8")
}

func TestPostgresFiftyFirstRunsAllSucceed(t *testing.T) {
	slow(t)
	s := newSerialScene(t) // Alone, since it takes both cores.
	store := s.postgresStore()
	var all []*candidate
	for i := range 50 {
		line := fmt.Sprintf("%s --log-level=warn --lease=job%d %s%s true", staticBinary.get(), i%25, longLease, store)
		all = append(all, s.launch(fmt.Sprint("c", i), s.command(strings.Fields(line)...)))
	}
	for _, c := range all {
		c.awaitExit(0)
		s.wantNotIn(c.log(), "cannot")
	}
	if got := s.sql("SELECT count(*) FROM leaderexec_leases WHERE transitions = 1 AND holder = ''"); got != "25" {
		s.Fatalf("%s Leases have had two terms", got)
	}
}
