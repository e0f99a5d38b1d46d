package testscripts

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

const reportStop = `--on-stopped=echo "$LEADER_REASON $LEADER_EXIT_CODE $LEADER_HELD" >>stopped`

func TestCleanUpEndsBeforeTheNextLeaderStarts(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		// The hook is a witness too, and outlasts the Lease unless that is renewed.
		a := s.leader("a", shortLease+store, "-exit=3", reportStop+"; witness -for=7s -daemon . hook", "--grace=0.2")
		b := s.standby("b", shortLease+store, "")
		a.Signal(syscall.SIGTERM)
		a.awaitExit(3)
		if ended := s.Entries(rig.End, "hook"); len(ended) != 1 || b.awaitJob().At < ended[0].At {
			s.Fatalf("the hook should finish first: %+v", ended)
		}
		s.wantIn(s.read("stopped"), "signal 3 true\n")
	})
}

func TestAHookCanTellALostLease(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", shortLease+via, "", reportStop)
	relay.Cut()
	if a.awaitExit(75); s.read("stopped") != "lost 75 false\n" {
		s.Fatalf("the hook got %q", s.read("stopped"))
	}
}

func TestHooksAreUnderThePromise(t *testing.T) {
	t.Parallel()
	faults := map[string]func(*candidate, func()){
		"cut":    func(_ *candidate, cut func()) { cut() },
		"killed": func(c *candidate, _ func()) { c.Signal(syscall.SIGKILL) },
		"frozen": func(c *candidate, _ func()) { c.Signal(syscall.SIGSTOP) },
	}
	for _, hook := range []string{"on-started", "on-stopped"} {
		for name, fault := range faults {
			t.Run(hook+" "+name, func(t *testing.T) {
				s := newScene(t)
				relay, via := s.relay()
				a := s.start("a", shortLease+via+" --hook-timeout=300", "-for=0", "--"+hook+"=witness "+stubborn+" . hook")
				s.await("the hook runs", func() bool { return len(s.Entries(rig.Start, "hook")) == 1 })
				b := s.standby("b", shortLease, "")
				fault(a, relay.Cut)
				b.awaitJob()
			})
		}
	}
}

func TestAHookThatHangsForksAndFloods(t *testing.T) {
	s := newScene(t)
	reader, writer, err := os.Pipe() // Nobody reads it.
	s.check(err)
	defer reader.Close()
	defer writer.Close()
	cmd := s.command(s.words("a", longLease+" --hook-timeout=2", "", "--on-started=yes & witness "+stubborn+" . hook", reportStop)...)
	cmd.Stderr = writer
	a := s.launch("a", cmd)
	a.awaitExit(75)
	a.neverStarted()
	if s.wantFree("job"); s.Running("job") || len(s.Entries(rig.Start, "hook")) != 1 || s.read("stopped") != "hook-failed 75 true\n" {
		s.Fatalf("running: %v; --on-stopped got %q", s.Running("job"), s.read("stopped"))
	}
}

func TestTermDuringOnStarted(t *testing.T) {
	s := newScene(t)
	a := s.start("a", longLease, "", "--on-started=exec witness . hook", reportStop)
	s.await("the hook runs", func() bool { return len(s.Entries(rig.Start, "hook")) == 1 })
	a.Signal(syscall.SIGTERM)
	a.awaitExit(143)
	a.neverStarted()
	s.wantIn(s.read("stopped"), "signal 143 true\n")
}

func TestOnNewLeader(t *testing.T) {
	s := newScene(t)
	const hostile = `a$(touch pwned);'"*`
	a := s.leader("a", longLease, "", "--identity="+hostile)
	// The hook blocks at first, which must not hold up the election.
	b := s.standby("b", longLease, "", `--on-new-leader=printf '%s\n' "$LEADER_HOLDER" >>seen; until [ -e go ]; do sleep 0.1; done`)
	s.awaitFile("seen", hostile)
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
	if b.stillLeads(1); s.read("seen") != hostile+"\n" {
		s.Fatalf("a second hook ran beside the first: %q", s.read("seen"))
	}
	s.write("go", "")
	s.awaitFile("seen", hostile+"\nb\n")
	if _, err := os.Stat(s.path("pwned")); err == nil {
		s.Fatal("the identity was run as shell code")
	}
}

func TestOnNewLeaderIsKilledWithItsChildren(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --hook-timeout=2", "", "--on-new-leader=LEADER_LEASE=side witness "+stubborn+" . hook")
	a.awaitLog("--on-new-leader failed: still running after 2s")
	if s.awaitRenewals("job", 1); len(a.signals()) > 0 || s.Running("side") || len(s.Entries(rig.Start, "hook")) != 1 {
		s.Fatal("the hook should have run, and be dead")
	}
}

func TestHealthURL(t *testing.T) {
	s := newScene(t)
	var checks atomic.Int32
	// Two failures in a row are forgiven, twice; the third time there are more.
	statuses := []int{503, 503, 503, 503, 200, 500, 500, 302, 404, 500, 200}
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if n := int(checks.Add(1)); n <= len(statuses) {
			w.WriteHeader(statuses[n-1])
		} else {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer endpoint.Close()
	a := s.leader("a", longLease+" --health-interval=1 --health-start-period=300 --health-url="+endpoint.URL+"/?key=hunter2", "", reportStop)
	b := s.standby("b", longLease, "")
	a.awaitExit(75)
	b.awaitJob()
	if got := int(checks.Load()); got != len(statuses)+3 || s.read("stopped") != "unhealthy 75 true\n" || strings.Contains(a.log(), "hunter2") {
		s.Fatalf("ended after %d checks with %q", got, s.read("stopped"))
	}
}

func TestAHealthCommandThatHangsForksAndFloods(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --health-interval=1 --health-retries=2 --health-start-period=0", "",
		"--health-cmd=LEADER_LEASE=side witness "+stubborn+" . hook & yes flood")
	a.awaitExit(75)
	s.wantIn(a.log(), "health check failed (2 of 2), so the term ends: still running after 1s, so it was killed: flood flood")
	if s.wantFree("job"); s.Running("side") || len(a.log()) > 4000 {
		s.Fatalf("the check lives on, or %d bytes reached the log", len(a.log()))
	}
}

func TestHealthDoesNotCutADrainShort(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --health-interval=1 --health-retries=1 --grace=0", "-drain=4s -exit=5", "--health-cmd=touch checked; ! grep -q ^signal evidence")
	s.await("it was checked", func() bool { _, err := os.Stat(s.path("checked")); return err == nil })
	a.Signal(syscall.SIGTERM)
	a.awaitExit(5)
}

func TestAHealthCommandDiesWithTheTerm(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", shortLease+" --health-interval=300", "", "--health-cmd=LEADER_LEASE=side witness -deaf . hook")
	s.await("the check runs", func() bool { return s.Running("side") })
	if s.awaitRenewals("job", 8); !s.Running("side") {
		s.Fatal("renewals should extend the check's deadline")
	}
	a.Signal(syscall.SIGSTOP)
	s.await("the check is dead", func() bool { return !s.Running("side") })
}
