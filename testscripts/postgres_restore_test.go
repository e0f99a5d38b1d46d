package testscripts

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/database"
)

// The job restores the database that holds its own Lease.

// A restoreScene has an application's table, and a dump in which the Lease is several terms old.
type restoreScene struct {
	*scene
	store, url string
}

func (s *scene) newRestoreScene(tableInPublic bool) restoreScene {
	store := s.postgresStore()
	r := restoreScene{s, store, strings.TrimPrefix(store, storeFlag)}
	if tableInPublic {
		s.createTableAsTheLastRelease(store)
	}
	s.sql("SET ROLE " + database.User + `;
		CREATE TABLE orders (id serial PRIMARY KEY, total integer);
		CREATE INDEX ON orders (total);
		INSERT INTO orders (total) SELECT generate_series(1, 1000)`)
	s.runLine(0, "--lease=job"+store+" true")
	s.runLine(0, "--lease=other --once=kept"+store+" true")
	s.run(0, r.program("pg_dump"), "--format=custom", "--file=dump", r.url)
	s.run(0, r.program("pg_dump"), "--clean", "--file=dump.sql", r.url)
	s.runLine(0, "--lease=job"+store+" true")
	s.runLine(0, "--lease=job"+store+" true")
	s.sql("DELETE FROM orders")
	return r
}

func (restoreScene) program(name string) string { return sharedPostgres.get().Program(name) }

// restorer starts a job that runs the command once the file "begin" exists, and ends once "end" does.
func (r restoreScene) restorer(flags, command string) *candidate {
	script := fmt.Sprintf(`PATH=%s:$PATH URL='%s'
		await() { until [ -e "$1" ]; do sleep 0.05; done; }
		await begin && %s && echo restored && await end`, r.program(""), r.url, command)
	r.write("restore.sh", script)
	words := r.witnessCommand("a", "--once=restore"+r.store+" "+flags, "")
	a := r.launch("a", r.command(append(words, "/bin/sh", "restore.sh")...))
	a.awaitJob()
	return a
}

func (r restoreScene) awaitRestored(a *candidate) {
	r.Helper()
	r.await("the restore ends", func() bool { return strings.Contains(a.log(), "restored\n") || a.Exited() })
}

func (r restoreScene) awaitStartedMark(a *candidate) {
	r.Helper()
	r.await("the key's mark is back", func() bool {
		keys := r.sql("SELECT notes ->> 'keys' FROM leaderexec_leases WHERE name = 'job'")
		return strings.Contains(keys, `"result":"started"`) || a.Exited()
	})
}

// wantComplete checks the data and the indexes, and that the key has been recorded.
func (r restoreScene) wantComplete() {
	r.Helper()
	got := r.sql(`SELECT (SELECT count(*) FROM orders), string_agg(indexname, ' ' ORDER BY indexname)
		FROM pg_indexes WHERE schemaname IN ('public', 'leaderexec')`)
	if want := "1000|leaderexec_leases_pkey orders_pkey orders_total_idx"; got != want {
		r.Fatalf("the database has %q, want %q", got, want)
	}
	r.wantIn(r.runLine(0, "--lease=job --once=restore"+r.store+" false"), "settled: succeeded")
	r.wantIn(r.runLine(0, "--lease=other --once=kept"+r.store+" false"), "settled: succeeded")
}

const pgRestore = `pg_restore --clean --exit-on-error --dbname="$URL" dump`

const psqlRestore = `psql --quiet --set=ON_ERROR_STOP=1 --file=dump.sql "$URL"`

func TestARestoreUnderItsOwnLock(t *testing.T) {
	eachCase(t, map[string]string{
		"pg_restore":         pgRestore,
		"in one transaction": pgRestore + " --single-transaction",
		"in parallel":        pgRestore + " --jobs=2",
		"psql":               psqlRestore,
	}, func(s *scene, command string) {
		r := s.newRestoreScene(false)
		a := r.restorer("", command)
		s.write("end", "") // The release is the first write after the restore.
		s.write("begin", "")
		a.awaitExit(0)
		s.wantError(a.log(), "keys, holds and pauses were lost")
		r.wantComplete()
	})
}

func TestARestoreThatLeavesOutTheTableLosesNothing(t *testing.T) {
	s := newScene(t)
	r := s.newRestoreScene(false)
	const filter = `grep -Ev 'leaderexec_(leases|versions)|SCHEMA (- )?leaderexec '`
	s.wantIn(string(must(os.ReadFile("../docs/reference/postgres.md"))), filter)
	a := r.restorer("", "pg_restore --list dump | "+filter+" >list && "+pgRestore+" --single-transaction --use-list=list")
	s.write("end", "")
	s.write("begin", "")
	a.awaitExit(0)
	s.wantNotIn(a.log(), "error")
	r.wantComplete()
}

// pauseDump makes psql wait before the first line with each prefix, until the test resumes it.
func (r restoreScene) pauseDump(prefixes ...string) {
	var kept strings.Builder
	for line := range strings.Lines(r.read("dump.sql")) {
		if !strings.Contains(line, `restrict `) { // That would forbid the shell commands.
			kept.WriteString(line)
		}
	}
	dump := kept.String()
	for i, prefix := range prefixes {
		r.wantIn(dump, "\n"+prefix)
		pause := fmt.Sprintf("\n\\! touch paused%d; until [ -e resume%[1]d ]; do sleep 0.05; done\n", i)
		dump = strings.Replace(dump, "\n"+prefix, pause+prefix, 1)
	}
	r.write("dump.sql", dump)
}

// during calls wait while the restore is at the pause with the given index.
func (r restoreScene) during(pause int, wait func()) {
	r.Helper()
	r.await("the restore pauses", func() bool { return r.exists(fmt.Sprint("paused", pause)) })
	wait()
	r.write(fmt.Sprint("resume", pause), "")
}

const waitsForRestore = "in the middle of a restore"

// In a large database, a renewal can come between any two statements.
func TestAHolderWaitsForEachStepOfARestore(t *testing.T) {
	slow(t)
	type step struct {
		before   string
		inPublic bool
	}
	eachCase(t, map[string]step{
		"the sequence is missing":      {before: "DROP TABLE leaderexec."},
		"the schema is missing":        {before: "CREATE SCHEMA leaderexec"},
		"the table is empty":           {before: "COPY leaderexec."},
		"the table in public is gone":  {before: "CREATE TABLE public.leaderexec_leases", inPublic: true},
		"the table in public is empty": {before: "COPY public.leaderexec_leases", inPublic: true},
	}, func(s *scene, at step) {
		r := s.newRestoreScene(at.inPublic)
		r.pauseDump(at.before)
		a := r.restorer(longLease, psqlRestore)
		b := s.standby("b", longLease+r.store, "-for=0")
		b.awaitLog("place 1")
		s.write("begin", "")
		r.during(0, func() { a.awaitLog(waitsForRestore) })
		r.awaitRestored(a)
		r.awaitStartedMark(a)
		b.neverStarted()
		s.write("end", "")
		a.awaitExit(0)
		s.wantError(a.log(), "keys, holds and pauses were lost")
		b.awaitExit(0)
		r.wantComplete()
	})
}

// The standby reads the old row first, and must not take a place in its queue.
func TestAStandbyLeavesARestoredRowToItsHolder(t *testing.T) {
	slow(t)
	s := newScene(t)
	r := s.newRestoreScene(false)
	a := r.restorer(longLease, pgRestore)
	b := s.standby("b", longLease+r.store, "-for=0")
	b.awaitLog("place 1")
	a.Signal(syscall.SIGSTOP) // Its job continues.
	s.write("begin", "")
	r.awaitRestored(a)
	s.check(sharedPostgres.get().EndSessions(s.database)) // That makes the standby read.
	b.awaitLog(waitsForRestore)
	a.Signal(syscall.SIGCONT)
	r.awaitStartedMark(a)
	b.neverStarted()
	s.write("end", "")
	a.awaitExit(0)
	b.awaitExit(0)
}

// Other tables are loaded first, for longer than the holder can wait.
func TestAHolderOutlastsASlowRestore(t *testing.T) {
	slow(t)
	s := newScene(t)
	r := s.newRestoreScene(false)
	r.pauseDump("COPY leaderexec.", "ALTER TABLE ONLY leaderexec.leaderexec_leases\n    ADD")
	a := r.restorer("", psqlRestore)
	s.write("begin", "")
	var b *candidate
	r.during(0, func() {
		b = s.start("b", r.store, "-for=0") // It finds no row.
		r.awaitStartedMark(a)
	})
	r.during(1, func() {
		s.await("the old row is deleted", func() bool {
			return s.sql("SELECT string_agg(name, ' ' ORDER BY name) FROM leaderexec_leases") == "job other"
		})
	})
	r.awaitRestored(a)
	b.neverStarted()
	s.write("end", "")
	a.awaitExit(0)
	b.awaitExit(0)
	r.wantComplete()
}

func TestATableWithoutItsPrimaryKeyStartsNoJob(t *testing.T) {
	slow(t)
	s := newScene(t)
	store := s.postgresStore()
	s.runLine(0, "--lease=job"+store+" true")
	s.sql("ALTER TABLE leaderexec_leases DROP CONSTRAINT leaderexec_leases_pkey")
	a := s.start("a", store, "-for=0")
	a.awaitLog(waitsForRestore)
	a.neverStarted()
	s.wantError(a.log(), "has no primary key")
	_, remedy, _ := strings.Cut(a.log(), "If no restore is running, run: ")
	remedy, _, _ = strings.Cut(remedy, "\n")
	s.sql(remedy)
	a.awaitExit(0)
	a.awaitJob()
}
