package testscripts

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"leaderexec/testscripts/rig"
)

// idleScheduler starts one that has no tick for most of a year.
func (s *scene) idleScheduler(name, flags, job string) *candidate {
	fields, _ := rareSchedule()
	c := s.start(name, flags+inUTC+listening, job, "--schedule="+fields)
	c.awaitStatus("/readyz", http.StatusOK)
	return c
}

func TestTriggerRunsOnceAndGivesTheStatus(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a, b := s.idleScheduler("a", longLease+store, "-for=0"), s.idleScheduler("b", longLease+store, "-for=0")
		s.runLine(1, "status job --succeeded-within=1h"+store)
		before := time.Now().UTC().Format(time.RFC3339)
		s.wantIn(s.runLine(0, "trigger job"+store), "the run has started on", "succeeded")
		if ticks := s.ticks(); len(ticks) != 1 || ticks[0] < before {
			s.Fatalf("LEADER_PERIOD was %q, after %s", ticks, before)
		}
		s.runLine(0, "status job --succeeded-within=1h"+store)

		var askers []*candidate
		for _, name := range []string{"x", "y", "z"} {
			askers = append(askers, s.launch(name, s.command(strings.Fields("leaderexec trigger job"+store)...)))
		}
		for _, asker := range askers {
			asker.awaitExit(0)
		}
		for _, c := range []*candidate{a, b} {
			c.awaitStatus("/metrics", http.StatusOK, "\nleaderexec_last_success_timestamp_seconds 1.")
			c.Signal(syscall.SIGTERM)
			s.await("it exits", c.Exited)
		}
		s.idleScheduler("failing", longLease+store, "-for=0 -exit=7")
		s.wantError(s.runLine(7, "trigger job"+store), "failed with status 7", "failing")
		if runs := s.Entries(rig.Start); len(runs) != 5 {
			s.Fatalf("five requests had the runs %+v", runs)
		}
	})
}

func TestARequestThatNobodyAcceptsNeverRuns(t *testing.T) {
	s := newScene(t)
	s.wantError(s.runLine(125, "trigger job"), "there is no Lease")
	s.runLine(0, "--lease=job true")
	s.wantError(s.runLine(125, "trigger job"), "--schedule or --crontab")
	a := s.idleScheduler("a", longLease, "-for=0")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(143)
	s.wantError(s.runLine(123, "trigger job --wait=0.2"), "no candidate has accepted")

	asker := s.launch("asker", s.command("leaderexec", "trigger", "job"))
	s.awaitAnnotation("trigger", "expires")
	asker.Signal(syscall.SIGINT)
	asker.awaitExit(130)
	s.wantNotIn(s.annotations(""), "expires")

	holder := s.leader("holder", longLease, "")
	b := s.idleScheduler("b", longLease, "-for=0")
	s.wantError(s.runLine(123, "trigger job --wait=0.5"), "held by holder")
	holder.Signal(syscall.SIGTERM)
	s.runLine(0, "trigger job")
	if len(b.starts()) != 1 {
		s.Fatalf("b ran %+v", b.starts())
	}
}

func TestAnInterruptedTriggeredRun(t *testing.T) {
	eachCase(t, map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP}, func(s *scene, sig syscall.Signal) {
		a := s.idleScheduler("a", shortLease, "")
		asker := s.launch("asker", s.command("leaderexec", "trigger", "job"))
		a.awaitJob()
		b := s.idleScheduler("b", shortLease, "")
		a.Signal(sig)
		asker.awaitExit(75)
		s.wantError(asker.log(), "interrupted on a")
		b.neverStarted()
	})
}

func TestTriggerReachesACandidateThatCannotWatch(t *testing.T) {
	s := newScene(t)
	proxy, via := s.proxy()
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.URL.Query().Has("watch") {
			http.Error(w, "no", http.StatusForbidden)
		} else {
			upstream.ServeHTTP(w, r)
		}
	})
	s.idleScheduler("a", shortLease+via, "-for=0")
	s.runLine(0, "trigger job")
}
