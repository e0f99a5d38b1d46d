package testscripts

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/testscripts/database"
)

// Scheduled jobs, and their monitors, during the wait after a failover.

// setAnnotationOn replaces an annotation of the Lease "job".
func (p replicatedPair) setAnnotationOn(server *database.Server, name, text string) {
	must(server.SQL(p.db, fmt.Sprintf(`UPDATE leaderexec_leases SET version = version + 1,
		notes = (notes::jsonb || jsonb_build_object('%s', '%s'))::json WHERE name = 'job'`, name, text)))
}

// monitorOf returns the flag for an account that can only read the table.
func (p replicatedPair) monitorOf(server *database.Server) string {
	url := strings.Replace(server.URL(p.db), database.User+"@", "monitor:secret@", 1)
	must(server.SQL(p.db, "CREATE USER monitor PASSWORD 'secret'"))
	must(server.SQL(p.db, p.runLine(0, "rbac --allow=status"+storeFlag+url)))
	return storeFlag + url
}

func TestTheWaitAfterAFailoverIsNotOverdue(t *testing.T) {
	slow(t)
	eachCase(t, map[string]bool{"a promotion": false, "no WAL functions": true}, func(s *scene, refusesWAL bool) {
		p := s.newReplicatedPair()
		losses["the row is free"](p)
		if refusesWAL {
			s.check(p.primary.RefuseWALFunctions(p.db))
		}
		tick := time.Now().UTC().Add(-2 * time.Minute)
		fields := fmt.Sprintf("%d %d * * *", tick.Minute(), tick.Hour())
		schedule := must(calendar.Parse(fields))
		since := tick.Add(-time.Hour)
		p.setAnnotationOn(p.primary, "schedule", fmt.Sprintf(`{"v":1,"text":%q,"sum":%d,"since":%d,"scheduled":true}`,
			schedule.String(), schedule.Hash(since), since.Unix()))
		s.check(p.replica.Detach())
		p.failOver()
		check := "status --check" + p.monitorOf(p.replica)
		s.wantIn(s.runLine(1, check), "is overdue", "check that a candidate runs") // No candidate has survived.

		a := s.start("a", "--ride-out=auto"+inUTC+p.store, "-for=0", "--schedule="+fields)
		s.await("the wait is recorded", func() bool {
			return must(p.replica.SQL(p.db, "SELECT notes ->> 'failover' FROM leaderexec_leases WHERE name = 'job'")) != ""
		})
		s.wantIn(a.log(), "may have lost the record", "waiting 5m", "A shorter --ride-out or --max-run")
		s.runLine(0, check)

		// The candidate dies, and the wait passes.
		a.Signal(syscall.SIGKILL)
		a.Wait()
		ended := time.Now().Add(-2 * time.Minute).Unix()
		p.setAnnotationOn(p.replica, "failover", fmt.Sprintf(`{"v":1,"since":%d,"until":%d}`, ended-342, ended))
		s.wantIn(s.runLine(1, check), "is overdue", "check that a candidate runs")

		// The tick runs once a candidate's wait is over.
		s.start("b", shortLease+inUTC+p.store, "-for=0", "--schedule="+fields).awaitJob()
		s.runLine(0, check)
	})
}

func TestTicksThatPassDuringTheWaitAreReported(t *testing.T) {
	slow(t)
	p := newScene(t).newReplicatedPair()
	p.check(p.replica.Detach())
	p.failOver()
	a := p.leader("a", shortLease+" --schedule=1"+p.store, "-for=0")
	p.wantIn(a.log(), "may have lost the record", "were missed, and are skipped: a later run is due")
}
