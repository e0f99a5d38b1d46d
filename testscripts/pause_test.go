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

// say runs leaderexec with the words of a line.
func (s *scene) say(want int, line string, whole ...string) string {
	s.Helper()
	return s.run(want, append(strings.Fields("leaderexec "+line), whole...)...)
}

func TestAPauseKeepsAnyoneNewFromStarting(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.leader("a", longLease+store+listening+" --priority=1", "")
		s.wantIn(s.say(0, "pause job"+store, "--message=moving the database"), "is paused since", `still running: Lease "job" is held by a`)
		a.awaitStatus("/metrics", http.StatusOK, "\nleaderexec_paused 1\n")
		b := s.standby("b", longLease+store+listening+" --priority=2", "")
		b.awaitLog("is paused since")
		s.await("b has its place", func() bool { return strings.Contains(s.notes(store), `"who":"b"`) })
		s.wantNotIn(s.notes(store), "preempted")
		s.wantIn(s.say(0, "status job -o json"+store), `"state": "paused"`, `"holder": "a"`, `"message": "moving the database"`)

		a.Signal(syscall.SIGTERM)
		a.awaitExit(0)
		c := s.start("c", longLease+store, "")
		c.awaitLog("place 2 in the queue")
		s.wantIn(s.run(123, s.words("hasty", "--no-wait"+store, "")...), "busy", "paused since", "moving the database")
		s.wantIn(s.say(0, "status job -o wide"+store), "the Lease is paused", "it is behind b")
		b.awaitStatus("/readyz", http.StatusOK)
		s.say(0, "status --check"+store)
		b.neverStarted()

		s.wantIn(s.say(0, "unpause job"+store), "no longer paused")
		b.awaitJob()
		b.awaitStatus("/metrics", http.StatusOK, "\nleaderexec_paused 0\n")
		s.wantIn(s.say(0, "unpause job"+store), "was not paused")
		if len(b.signals()) > 0 || s.order() != "a b" {
			s.Fatalf("it ran on %q, and b got %v", s.order(), b.signals())
		}
	})
}

func TestPauseNowStopsTheJobAndWaits(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.leader("a", longLease+store, "-drain=1s")
		b := s.standby("b", longLease+store, "")
		s.wantIn(s.say(0, "pause job --now --message=fire"+store), "the term of a on Lease")
		if s.Running("job") {
			s.Fatal("the job still runs")
		}
		a.awaitExit(75)
		s.wantIn(s.say(0, "status job -o wide"+store), "asked to step down by ", ": fire")
		b.neverStarted()
		s.say(0, "pause job --for=1"+store) // That replaces its end.
		b.awaitJob()
	})
}

func TestAPauseIsNoReasonToHoldBack(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --rejoin", "")
	s.say(0, "pause job --now")
	a.awaitLog("standing by again")
	s.wantNotIn(a.log(), "others go first")
	s.say(0, "unpause job")
	a.awaitTerm(2)
}

func TestWhatAPauseSaysOfOddLeases(t *testing.T) {
	s := newScene(t)
	s.wantIn(s.say(0, "pause fresh"), "there was no Lease", "nothing is running")
	s.say(123, "--lease=fresh --no-wait true")
	s.foreignLease("theirs", "other", 300, time.Now())
	s.wantError(s.say(125, "pause theirs"), "is not leaderexec and does not heed a pause")
	s.say(0, "--lease=cron-backup true")
	s.wantError(s.say(125, "pause backup"), "such as cron-backup")
	s.wantError(s.say(125, "unpause backup"), "such as cron-backup")
	s.wantIn(s.say(0, "unpause nowhere"), "there is no Lease")
}

func TestAPipelineGoesOnInAPause(t *testing.T) {
	s := newScene(t)
	s.say(0, "--lease=job --identity=ci --hold=1h")
	s.wantIn(s.say(0, "pause job"), `still running: Lease "job" is held by ci`)
	s.say(0, "--lease=job --identity=ci --resume true")
	s.say(123, "--lease=job --identity=ci --no-wait true")
}

func TestTicksInAPauseAreSkipped(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.start("a", longLease+store+listening+" --schedule=1", "-for=0")
		s.awaitTicks(1)
		s.say(0, "pause job --now"+store)
		ran := len(s.ticks())
		s.await("two ticks are skipped", func() bool { return strings.Count(a.log(), "is skipped: the Lease has been paused") >= 2 })
		a.awaitStatus("/metrics", http.StatusOK, "\nleaderexec_paused 1\n", "\nleaderexec_last_tick_timestamp_seconds 0\n")
		s.wantIn(s.run(123, s.words("cron", store+" --once-per=1", "")...), "paused since")
		s.wantError(s.say(123, "trigger job"+store), "paused since", "unpause it first")
		before := time.Now().UTC().Format(time.RFC3339)
		s.say(0, "unpause job"+store)
		if next := s.awaitTicks(ran + 1)[ran]; next <= before {
			s.Fatalf("the tick of %s ran, though the pause lasted beyond %s", next, before)
		}
	})
}

func TestAPausesTickIsNotCaughtUpByOneWhoStartsLater(t *testing.T) {
	s := newScene(t)
	fields, tick := rareSchedule()
	s.inUseSince(fields, tick.Add(-time.Hour))
	s.edit(func(l *coordination.Lease) {
		l.Annotations["leaderexec/pause"] = fmt.Sprintf(`{"v":1,"since":%d}`, tick.Add(-time.Hour).UnixMilli())
	})
	s.say(0, "unpause job")
	s.say(0, "pause job") // A later pause does not hide it.
	s.say(0, "unpause job")
	a := s.start("a", longLease+inUTC, "-for=0", "--schedule="+fields)
	a.awaitLog("is skipped: the Lease has been paused")
	a.neverStarted()
	s.say(0, "status --check")
}

func TestStepDownSaysWhoAskedAndWhoLeft(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --rejoin", "")
	s.standby("b", longLease, "")
	s.wantIn(s.say(0, "step-down job", "--message=draining \x1b[31m"), `the term of a on Lease "job" is over`)
	a.awaitLog("asked to step down by ")
	s.wantIn(s.say(0, "status job -o json"), `"stepDown": {`, `"message": "draining `)
	s.await("status says why a is not next", func() bool {
		return strings.Contains(s.say(0, "status job -o wide"), "holding back after its last term")
	})
	s.wantNotIn(s.say(0, "status job -o wide")+a.log(), "\x1b")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(143)
	s.wantNotIn(s.say(0, "status job -o wide"), "holding back")
}
