package testscripts

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/database"
	"leaderexec/testscripts/rig"
)

// Faults that only PostgreSQL has, or that eachStore cannot cause.

// stillLeadsOnPostgres is stillLeads for a Lease in a database.
func (c *candidate) stillLeadsOnPostgres(server *database.Server, db string, renewals int) {
	s := c.scene
	s.Helper()
	last := ""
	for range renewals + 1 {
		s.await("the Lease is renewed", func() bool {
			before := last
			// The table may be missing for a moment.
			if now, _ := server.SQL(db, "SELECT renewed_micros FROM leaderexec_leases WHERE name = 'job' AND pg_sleep(0.2) IS NOT NULL"); now != "" {
				last = now
			}
			return last != before || c.Exited()
		})
	}
	c.stillLeads(0)
}

func TestPostgresCutNetwork(t *testing.T) {
	s := newScene(t)
	store := s.postgresStore()
	relay, via := s.postgresRelay()
	a := s.leader("a", shortLease+via, stubbornJob)
	b := s.standby("b", shortLease+store, "")
	relay.Cut()
	b.awaitJob()
	a.awaitExit(75)
	s.wantIn(a.log(), "leadership lost", "was not released")
}

func TestPostgresFaultsThatCostNoTerm(t *testing.T) {
	eachCase(t, map[string]string{
		"the connections are stranded": "",
		"the backends are terminated":  "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'leaderexec'",
		"the row is deleted":           "DELETE FROM leaderexec_leases",
		"the table is dropped":         "DROP TABLE leaderexec_leases; DROP SEQUENCE leaderexec_versions",
	}, func(s *scene, statements string) {
		s.postgresStore()
		relay, via := s.postgresRelay()
		a := s.leader("a", fastRetry+via, "")
		b := s.standby("b", fastRetry+via, "")
		b.awaitLog("place 1")
		if statements == "" {
			relay.Strand()
		} else {
			s.sql(statements)
		}
		a.stillLeadsOnPostgres(sharedPostgres.get(), s.database, 4)
		s.check(syscall.Kill(a.awaitJob().PID, syscall.SIGKILL))
		b.awaitJob()
	})
}

func TestPostgresTakesOneConnectionForEachProcess(t *testing.T) {
	s := newScene(t)
	store := s.postgresStore()
	a := s.leader("a", longLease+store, "")
	s.standby("b", longLease+store+" --lease=job --lease=other", "")
	s.write("tab", s.cronLine("one", "@yearly", "")+s.cronLine("two", "@yearly", ""))
	s.crontab("c", longLease+store)
	const connections = "SELECT string_agg(pid::text, ' ' ORDER BY pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'leaderexec'"
	s.await("all have connected", func() bool { return len(strings.Fields(s.sql(connections))) >= 3 })
	before := s.sql(connections)
	a.stillLeadsOnPostgres(sharedPostgres.get(), s.database, 4)
	if now := s.sql(connections); now != before || len(strings.Fields(now)) != 3 {
		s.Fatalf("three processes had the backends %s, and then %s", before, now)
	}
}

func TestPostgresPasswordStaysHiddenWhenTheGuardReleases(t *testing.T) {
	s := newScene(t)
	server, db := s.ownPostgres(database.Options{TLS: true})
	relay := must(cluster.NewRelay(server.Address()))
	s.Cleanup(relay.Close)
	store := storeFlag + server.URL(db)
	a := s.leader("a", longLease+" --log-level=debug"+storeFlag+server.URLAt(db, relay.Address()), stubbornJob)
	b := s.standby("b", longLease+store, "")
	guard := rig.Guard(a.PID())
	arguments := func(pid int) string {
		text, _ := os.ReadFile(fmt.Sprint("/proc/", pid, "/cmdline"))
		return string(text)
	}
	guardArguments := arguments(guard)
	relay.Cut() // So that the releaser can be looked at.
	a.Signal(syscall.SIGKILL)
	var releaser string
	s.await("the releaser runs", func() bool {
		for _, row := range append(rig.Children(guard), rig.Row{PID: guard}) {
			if releaser = arguments(row.PID); strings.Contains(releaser, "leader-release") {
				return true
			}
		}
		return false
	})
	relay.Restore()
	relay.Reset()
	b.awaitJob()
	s.wantIn(guardArguments, "leader-guard")
	s.wantNotIn(guardArguments+releaser+a.log()+b.log()+s.runLine(0, "status -o json"+store)+s.runLine(0, "rbac"+store), database.Password)
}

func TestPostgresOutageIsRiddenOut(t *testing.T) {
	slow(t)
	s := newScene(t)
	server, db := s.ownPostgres(database.Options{})
	store := storeFlag + server.URL(db)
	a := s.leader("a", rideOut+store, "")
	s.peer("b", store)
	server.Stop()
	a.awaitLog("riding out an outage")
	s.waitSeconds(7)
	s.check(server.Restart())
	a.stillLeadsOnPostgres(server, db, 2)
}

func TestPostgresNestedCallKeepsTheJobsOwnDatabase(t *testing.T) {
	s := newScene(t)
	s.postgresStore()
	own := []string{"PGDATABASE=theirs", "PGHOST=" + s.dir, "PGOPTIONS=-csearch_path=theirs", "PGPORT=1", "PGSERVICE=theirs", "PGUSER=them"}
	cmd := s.command("leaderexec", "--lease=job", "--", "leaderexec", "--lease=job", "--wait=1", "--", "leaderexec", "--lease=inner", "--", "sh", "-c", "env | sort")
	cmd.Env = append(append(cmd.Env, own...), "LEADEREXEC_STORE="+sharedPostgres.get().URL(s.database))
	a := s.launch("a", cmd)
	a.awaitExit(0)
	s.wantIn(a.log(), strings.Join(own, "\n"))
	if got := s.sql("SELECT name, holder, transitions FROM leaderexec_leases ORDER BY name"); got != "inner||0\njob||0" {
		s.Fatalf("the Leases are %q", got)
	}
}

func TestPostgresOverASocketKeepsTextAsItIs(t *testing.T) {
	s := newScene(t)
	s.postgresStore()
	_, port, _ := strings.Cut(sharedPostgres.get().Address(), ":")
	store := fmt.Sprintf("%spostgres://%s@/%s?host=%s&port=%s", storeFlag, database.User, s.database, sharedPostgres.get().SocketFolder(), port)
	const text = `o'brien\'); DROP TABLE "x"; --\`
	s.runLine(0, store, "--lease=job", "--identity="+text, "--message="+text, "true")
	if last := s.report(store, "job").History[0]; last.Holder != text || last.Message != text {
		s.Fatalf("got %+v", last)
	}
}

// pooledStore has TLS and a password on both sides of a PgBouncer.
func (s *scene) pooledStore() string {
	server, db := s.ownPostgres(database.Options{TLS: true})
	bouncer := must(server.NewBouncer())
	s.Cleanup(bouncer.Close)
	return storeFlag + bouncer.URL(db)
}

func TestPgBouncerHandsOverInOrder(t *testing.T) {
	slow(t)
	s := newSerialScene(t) // Alone, as in aloneOnEachStore.
	store := s.pooledStore()
	holder := s.leader("holder", longLease+store, stubbornJob)
	var queue []string
	for _, name := range []string{"w0", "w1", "w2", "w3"} {
		s.start(name, longLease+store, "-for=0").awaitLog("behind a pooler")
		queue = append(queue, name)
		s.awaitQueue(store, "job", strings.Join(queue, " "))
	}
	holder.Signal(syscall.SIGKILL)
	s.awaitOrder("holder w0 w1 w2 w3")
}

func TestPgBouncerCarriesTriggersAndWatches(t *testing.T) {
	s := newScene(t)
	store := s.pooledStore()
	s.idleScheduler("a", longLease+store, "-for=0 -exit=7")
	s.await("a has made the Lease", func() bool { return strings.Contains(s.runLine(0, "status"+store), "job ") })
	watcher := s.launch("watcher", s.command(strings.Fields("leaderexec status --watch"+store)...))
	watcher.awaitLog("job ")
	s.wantError(s.runLine(7, "trigger job"+store), "failed with status 7")
	s.leader("b", longLease+store+" --lease=other", "")
	watcher.awaitLog("other ")
	s.wantError(s.runLine(125, strings.Replace(store, database.Password, "wrong", 1)+" true"), "the password is wrong")
}
