package testscripts

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"leaderexec/testscripts/rig"
)

// The jobs of a crontab share one connection, and must not cost each other their terms.

// runningJobs writes a crontab whose first jobs start immediately and keep running. They are named j0, j1 and so on.
func (s *scene) runningJobs(running, idle int) {
	var tab strings.Builder
	for i := range running {
		tab.WriteString(s.cronLine(fmt.Sprint("j", i), "@every 1s", ""))
	}
	for i := range idle {
		fmt.Fprintf(&tab, "0 0 29 2 * true %d\n", i)
	}
	s.write("tab", tab.String())
}

// awaitRowRenewals fails if that job is stopped meanwhile.
func (s *scene) awaitRowRenewals(job string, count int) {
	s.Helper()
	renewed := func() string {
		return s.sql("SELECT pg_sleep(0.2); SELECT renewed_micros FROM leaderexec_leases WHERE name = 'cron-" + job + "'")
	}
	for range count {
		before := renewed()
		s.await("the Lease of "+job+" is renewed", func() bool { return renewed() != before })
	}
	if signals := s.Entries(rig.Signal, job); len(signals) > 0 {
		s.Fatalf("%s was stopped", job)
	}
}

func TestACrontabSurvivesASlowLinkToPostgres(t *testing.T) {
	slow(t)
	const jobs = 10
	s := newScene(t)
	s.postgresStore()
	relay, via := s.postgresRelay()
	s.runningJobs(jobs, 0)
	s.crontab("a", via)
	s.await("all run", func() bool { return len(s.Entries(rig.Start)) == jobs })
	relay.Delay(400 * time.Millisecond)
	s.awaitRowRenewals("j0", 8)
	if signals := s.Entries(rig.Signal); len(signals) > 0 {
		s.Fatalf("jobs were stopped: %+v", signals)
	}
}

func TestACrontabReconnectsToPostgresOnce(t *testing.T) {
	slow(t)
	const idle = 300
	s := newScene(t)
	store := s.postgresStore()
	relay, via := s.postgresRelay()
	s.runningJobs(1, idle)
	s.launch("a", s.command(strings.Fields(staticBinary.get()+" --lease=cron --crontab=tab"+via)...))
	s.awaitTicks(1, "j0")
	s.await("each job has its Lease", func() bool { return s.sql("SELECT count(*) FROM leaderexec_leases") == fmt.Sprint(idle+1) })
	relay.Delay(25 * time.Millisecond)
	before := relay.Accepted()
	s.check(sharedPostgres.get().EndSessions(s.database))
	s.runLine(0, "trigger "+s.sql("SELECT max(name) FROM leaderexec_leases")+store) // Only a job that watches again hears that.
	s.awaitRowRenewals("j0", 7)
	if made := relay.Accepted() - before; made > 4 {
		s.Fatalf("it made %d connections", made)
	}
}

func TestOnlyTheJobsWithLockedRowsWait(t *testing.T) {
	slow(t)
	s := newScene(t)
	s.runningJobs(4, 0)
	a := s.crontab("a", s.postgresStore())
	s.await("all run", func() bool { return len(s.Entries(rig.Start)) == 4 })
	unlock := must(sharedPostgres.get().Hold(s.database, "SELECT FROM leaderexec_leases WHERE name <> 'cron-j0' FOR UPDATE"))
	defer unlock()
	s.await("three are stopped", func() bool { return len(s.Entries(rig.Signal)) >= 3 })
	s.awaitRowRenewals("j0", 7)
	s.wantError(a.log(), "leadership lost", "has locked its row")
	unlock()
	s.awaitTicks(2, "j3")
}
