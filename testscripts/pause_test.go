package testscripts

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"
)

func TestAPausePreventsNewTerms(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.leader("a", longLease+store+listening+" --priority=1", "")
		s.wantIn(s.runLine(0, "pause job"+store, "--message=moving the database"), "is paused since", `still running: Lease "job" is held by a`)
		a.awaitStatus("/metrics", http.StatusOK, "\nleaderexec_paused 1\n")
		b := s.standby("b", longLease+store+listening+" --priority=2", "")
		b.awaitLog("is paused since")
		s.await("b has its place", func() bool { return strings.Contains(s.annotations(store), `"who":"b"`) })
		s.wantNotIn(s.annotations(store), "preempted")
		s.wantIn(s.runLine(0, "status job -o json"+store), `"state": "paused"`, `"holder": "a"`, `"message": "moving the database"`)

		a.Signal(syscall.SIGTERM)
		a.awaitExit(0)
		c := s.start("c", longLease+store, "")
		c.awaitLog("place 2 in the queue")
		s.wantIn(s.run(123, s.witnessCommand("hasty", "--no-wait"+store, "")...), "busy", "paused since", "moving the database")
		s.wantIn(s.runLine(0, "status job -o wide"+store), "the Lease is paused", "it is behind b")
		b.awaitStatus("/readyz", http.StatusOK)
		s.runLine(0, "status --check"+store)
		b.neverStarted()

		s.wantIn(s.runLine(0, "unpause job"+store), "no longer paused")
		b.awaitJob()
		b.awaitStatus("/metrics", http.StatusOK, "\nleaderexec_paused 0\n")
		s.wantIn(s.runLine(0, "unpause job"+store), "was not paused")
		if len(b.signals()) > 0 || s.startOrder() != "a b" {
			s.Fatalf("it ran on %q, and b got %v", s.startOrder(), b.signals())
		}
	})
}

func TestPauseNowStopsTheJobAndWaits(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.leader("a", longLease+store, "-drain=1s")
		b := s.standby("b", longLease+store, "")
		s.wantIn(s.runLine(0, "pause job --now --message=fire"+store), "the term of a on Lease")
		if s.Running("job") {
			s.Fatal("the job still runs")
		}
		a.awaitExit(75)
		s.wantIn(s.runLine(0, "status job -o wide"+store), "asked to step down by ", ": fire")
		b.neverStarted()
		s.runLine(0, "pause job --for=1"+store) // That replaces its end.
		b.awaitJob()
	})
}

func TestAPauseCausesNoBackOff(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --rejoin", "")
	s.runLine(0, "pause job --now")
	a.awaitLog("standing by again")
	s.wantNotIn(a.log(), "others go first")
	s.runLine(0, "unpause job")
	a.awaitTerm(2)
}

func TestPauseMessagesForUnusualLeases(t *testing.T) {
	s := newScene(t)
	s.wantIn(s.runLine(0, "pause fresh"), "there was no Lease", "nothing is running")
	s.runLine(123, "--lease=fresh --no-wait true")
	s.foreignLease("theirs", "other", 300, time.Now())
	s.wantError(s.runLine(125, "pause theirs"), "is not leaderexec and does not respect a pause")
	s.runLine(0, "--lease=cron-backup true")
	s.wantError(s.runLine(125, "pause backup"), "such as cron-backup")
	s.wantError(s.runLine(125, "unpause backup"), "such as cron-backup")
	s.wantIn(s.runLine(0, "unpause nowhere"), "there is no Lease")
}

func TestAPipelineContinuesInAPause(t *testing.T) {
	s := newScene(t)
	s.runLine(0, "--lease=job --identity=ci --hold=1h")
	s.wantIn(s.runLine(0, "pause job"), `still running: Lease "job" is held by ci`)
	s.runLine(0, "--lease=job --identity=ci --resume true")
	s.runLine(123, "--lease=job --identity=ci --no-wait true")
}

func TestTicksInAPauseAreSkipped(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.start("a", longLease+store+listening+" --schedule=1", "-for=0")
		s.awaitTicks(1)
		s.runLine(0, "pause job --now"+store)
		ran := len(s.ticks())
		s.await("two ticks are skipped", func() bool { return strings.Count(a.log(), "is skipped: the Lease has been paused") >= 2 })
		a.awaitStatus("/metrics", http.StatusOK, "\nleaderexec_paused 1\n", "\nleaderexec_last_tick_timestamp_seconds 0\n")
		s.wantIn(s.run(123, s.witnessCommand("cron", store+" --once-per=1", "")...), "paused since")
		s.wantError(s.runLine(123, "trigger job"+store), "paused since", "unpause it first")
		before := time.Now().UTC().Format(time.RFC3339)
		s.runLine(0, "unpause job"+store)
		if next := s.awaitTicks(ran + 1)[ran]; next <= before {
			s.Fatalf("the tick of %s ran, though the pause lasted beyond %s", next, before)
		}
	})
}

func TestALaterCandidateDoesNotCatchUpAPausedTick(t *testing.T) {
	s := newScene(t)
	fields, tick := rareSchedule()
	s.setScheduleInUseSince(fields, tick.Add(-time.Hour))
	s.edit(func(l *coordination.Lease) {
		l.Annotations["leaderexec/pause"] = fmt.Sprintf(`{"v":1,"since":%d}`, tick.Add(-time.Hour).UnixMilli())
	})
	s.runLine(0, "unpause job")
	s.runLine(0, "pause job") // A later pause does not hide it.
	s.runLine(0, "unpause job")
	a := s.start("a", longLease+inUTC, "-for=0", "--schedule="+fields)
	a.awaitLog("is skipped: the Lease has been paused")
	a.neverStarted()
	s.runLine(0, "status --check")
}

func TestADeadHolderExpiresDuringAPause(t *testing.T) {
	s := newScene(t)
	s.write("tab", s.cronLine("backup", "@every 1s", ""))
	relay, via := s.relay()
	s.crontab("a", shortLease+via)
	s.awaitTicks(1, "backup")
	s.runLine(0, "pause cron-backup")
	relay.Cut()
	s.crontab("b", shortLease)
	s.await("the Lease is free", func() bool { return s.holder("cron-backup") == "" })
	s.runLine(0, "unpause cron-backup")
	s.awaitTicks(2, "backup")
}
