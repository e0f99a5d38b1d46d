package testscripts

import (
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/testscripts/rig"
)

func TestTheRestOfTheJobGetsTheLastQuarter(t *testing.T) {
	slow(t)
	type way struct {
		flags string
		stop  func(*scene, *candidate)
	}
	eachCase(t, map[string]way{
		"a yield":   {" --grace=12", func(s *scene, _ *candidate) { s.run(123, "leaderexec", "step-down", "job", "--wait=0") }},
		"a request": {" --kill-after=12", func(_ *scene, a *candidate) { a.Signal(syscall.SIGTERM) }},
	}, func(s *scene, w way) {
		a := s.launch("a", s.command(s.wrapperCommand("a", longLease+w.flags, "sh", "-c", `trap 'echo trapped' TERM; witness . a`)...))
		a.awaitJob()
		began := clock.Now()
		w.stop(s, a)
		a.awaitLog("trapped") // A shell runs its trap only once its child has exited.
		if after := s.Entries(rig.Signal)[0].At.Sub(began); after < 9*time.Second {
			s.Fatalf("the child was signalled after %v, beside its parent", after)
		}
	})
}

func TestAYieldHasKillAfterAsItsGrace(t *testing.T) {
	slow(t)
	s := newScene(t)
	a := s.leader("a", longLease+" --kill-after=60", "-drain=11s")
	s.run(0, "leaderexec", "step-down", "job")
	if a.awaitExit(75); len(s.Entries(rig.End)) != 1 {
		s.Fatal("the job was killed before it had drained")
	}
}

// signalEveryProcess signals them in the order in which systemd does.
func (c *candidate) signalEveryProcess(sig syscall.Signal) {
	for _, pid := range []int{c.supervisor(), c.guard(), c.awaitJob().PID} {
		c.scene.check(syscall.Kill(pid, sig))
	}
}

func TestOneStopReachesTheCommandOnce(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*scene) *candidate{
		"sent to every process": func(s *scene) *candidate {
			a := s.leader("a", longLease+" --grace=300", "-deaf")
			a.signalEveryProcess(syscall.SIGTERM)
			return a
		},
		"sent to a unit, however long it drains": func(s *scene) *candidate {
			a := s.launch("a", s.command(append([]string{"sh", "-c", `SYSTEMD_EXEC_PID=$$ exec "$@"`, "sh"}, s.witnessCommand("a", longLease+" --grace=0.1", "-deaf")...)...))
			a.awaitJob()
			a.signalEveryProcess(syscall.SIGTERM)
			return a
		},
		"sent by timeout to its child and its group": func(s *scene) *candidate {
			a := s.launch("a", s.command(append([]string{"timeout", "600"}, s.witnessCommand("a", longLease, "-deaf")...)...))
			a.awaitJob()
			supervisor := a.supervisor()
			s.Cleanup(func() { _ = syscall.Kill(supervisor, syscall.SIGKILL) })
			a.Signal(syscall.SIGALRM)
			return a
		},
		"sent to a shell's job": func(s *scene) *candidate {
			term := s.shellWithJob()
			// Two TERMs that come close together count as one, so the job has its own before leaderexec can add another.
			supervisor := term.supervisor()
			s.check(syscall.Kill(supervisor, syscall.SIGSTOP))
			s.check(syscall.Kill(-must(syscall.Getpgid(supervisor)), syscall.SIGTERM))
			term.awaitSignal(syscall.SIGTERM)
			s.check(syscall.Kill(supervisor, syscall.SIGCONT))
			return term.candidate
		},
		"sent to leaderexec alone on a terminal": func(s *scene) *candidate {
			term := s.shellWithJob()
			term.press("kill $!\n")
			return term.candidate
		},
		"sent after a yield has begun": func(s *scene) *candidate {
			a := s.leader("a", longLease+" --grace=300", "-deaf")
			s.run(123, "leaderexec", "step-down", "job", "--wait=0")
			a.awaitSignal(syscall.SIGTERM)
			a.Signal(syscall.SIGTERM)
			return a
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			a := stop(s)
			a.awaitSignal(syscall.SIGTERM)
			s.awaitRenewals("job", 3)
			if got := slices.DeleteFunc(a.signals(), func(n string) bool { return n != "15" }); len(got) != 1 {
				s.Fatalf("the job got TERM %d times", len(got))
			}
		})
	}
}

// A shell that gets INT alone lets its program finish, and continues to the next step.
func TestACancelledStepDoesNotContinue(t *testing.T) {
	s := newScene(t)
	a := s.launch("a", s.command(s.wrapperCommand("a", longLease, "bash", "-c", "touch started; sleep 600; touch next")...))
	s.await("leaderexec listens to its group", func() bool {
		return s.exists("started") && slices.ContainsFunc(rig.Children(a.PID()), func(child rig.Row) bool { return child.Name == "leader-signals" })
	})
	s.awaitRenewals("job", 1) // A listener says nothing of its first moments.
	s.check(syscall.Kill(-a.PID(), syscall.SIGINT))
	if a.awaitExit(130); s.exists("next") {
		s.Fatal("the script went on")
	}
}

func TestARequestThatMayHaveMissedTheCommandIsSentAfterGrace(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --grace=2", "")
	began := clock.Now()
	s.check(syscall.Kill(a.guard(), syscall.SIGTERM))
	a.Signal(syscall.SIGTERM)
	a.awaitExit(0)
	if after := s.Entries(rig.Signal)[0].At.Sub(began); after < 2*time.Second {
		s.Fatalf("it was sent after %v", after)
	}
}

func TestTermDoesNotKeepTheGuardFromReleasing(t *testing.T) {
	s := newScene(t)
	proxy, via := s.proxy()
	a := s.leader("a", longLease+via, "")
	guard := a.guard()
	asked, signalled := make(chan struct{}, 100), make(chan struct{})
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.Method == http.MethodGet && r.URL.Query().Get("watch") == "" && a.Exited() {
			asked <- struct{}{}
			<-signalled
		}
		upstream.ServeHTTP(w, r)
	})
	a.Signal(syscall.SIGKILL)
	s.await("the releaser has asked for the Lease", func() bool { return len(asked) > 0 })
	for _, row := range append(rig.Children(guard), rig.Stat(guard)) {
		s.check(syscall.Kill(row.PID, syscall.SIGTERM))
	}
	close(signalled)
	s.await("the Lease is released", func() bool { return s.holder("job") == "" })
}

func TestAWindDownLeavesHalfTheTime(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --kill-after=8 --stop-delay=300", "", "--on-stopping=sleep 300")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(0)
	s.wantIn(a.log(), "--on-stopping was killed")
}

func TestASecondRequestEndsTheStopDelay(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --stop-delay=300", "-deaf")
	a.Signal(syscall.SIGTERM)
	a.awaitLog("a delay of up to 5m")
	a.wantSignals()
	a.Signal(syscall.SIGTERM)
	a.awaitSignal(syscall.SIGTERM)
	a.wantSignals(syscall.SIGTERM)
}

func TestARunThatFinishesAfterTermCountsOnce(t *testing.T) {
	s := newScene(t)
	fields, tick := rareSchedule()
	s.setScheduleInUseSince(fields, tick.Add(-time.Hour))
	scheduler := func(name string) *candidate {
		return s.launch(name, s.command("leaderexec", "--lease=job", "--schedule="+fields, "--timezone=UTC", "--identity="+name,
			"sh", "-c", `trap '' TERM; echo "$LEADER_IDENTITY" >>runs; until [ -e finish ]; do sleep 0.05; done`))
	}
	a := scheduler("a")
	s.awaitFile("runs", "a")
	b := scheduler("b")
	b.awaitLog("held by a")
	a.Signal(syscall.SIGTERM)
	a.awaitLog("got SIGTERM")
	s.write("finish", "")
	a.awaitExit(0)
	if b.awaitLog("settled: succeeded"); s.read("runs") != "a\n" {
		s.Fatalf("it ran on %q", s.read("runs"))
	}
}

// Supervisor and guard race to kill, and the reason must not depend on who wins.
func TestAKillWithoutGraceKeepsItsReason(t *testing.T) {
	s := newScene(t)
	for range 20 {
		s.run(124, staticBinary.get(), "--lease=job", "--grace=0", "--max-run=0.15", "sleep", "600")
	}
}

func TestKillAfter(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --kill-after=0.3", stubbornJob)
	a.Signal(syscall.SIGTERM)
	a.awaitExit(137)
	s.wantFree("job")
}
