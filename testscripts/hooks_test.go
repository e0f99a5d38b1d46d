package testscripts

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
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

func TestAHookLearnsThatTheLeaseWasLost(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", shortLease+via, "", reportStop)
	relay.Cut()
	if a.awaitExit(75); s.read("stopped") != "lost 75 false\n" {
		s.Fatalf("the hook got %q", s.read("stopped"))
	}
}

func TestHooksAreCoveredByTheGuarantee(t *testing.T) {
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
				a := s.start("a", shortLease+via+" --hook-timeout=300", "-for=0", "--"+hook+"=witness "+stubbornJob+" . hook")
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
	cmd := s.command(s.witnessCommand("a", longLease+" --hook-timeout=2", "", "--on-started=yes & witness "+stubbornJob+" . hook", reportStop)...)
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
	a := s.leader("a", longLease+" --hook-timeout=2", "", "--on-new-leader=LEADER_LEASE=side witness "+stubbornJob+" . hook")
	a.awaitLog("--on-new-leader failed: still running after 2s")
	if s.awaitRenewals("job", 1); len(a.signals()) > 0 || s.Running("side") || len(s.Entries(rig.Start, "hook")) != 1 {
		s.Fatal("the hook should have run, and be dead")
	}
}

func TestOnStoppingRunsBeforeTheSignal(t *testing.T) {
	eachCase(t, map[string]func(*scene, *candidate){
		"a request": func(_ *scene, a *candidate) { a.Signal(syscall.SIGTERM) },
		"a trial":   func(s *scene, _ *candidate) { s.start("new", longLease+" --revision=new", "") },
	}, func(s *scene, stop func(*scene, *candidate)) {
		s.pod("a", nil)
		const hook = `--on-stopping=echo "$LEADER_IDENTITY $LEADER_PID" >>draining; until [ -e drained ]; do sleep 0.05; done`
		a := s.leader("a", longLease+" --kill-after=300 --label-pod=role=leader --pod-name=a", "", hook)
		s.awaitLabelled("role=leader", "a")
		b := s.standby("b", longLease+" --stop-delay=300", "", hook)
		b.Signal(syscall.SIGTERM)
		b.awaitExit(143)

		stop(s, a)
		s.awaitFile("draining", fmt.Sprintln("a", a.awaitJob().PID))
		s.awaitLabelled("role=leader", "")
		a.wantSignals()
		s.write("drained", "")
		a.awaitSignal(syscall.SIGTERM)
		s.wantNotIn(s.read("draining"), "b")
	})
}

func TestOnStoppingDoesNotRunAfterALoss(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", shortLease+via+" --stop-delay=300", "", "--on-stopping=touch ran")
	relay.Cut()
	if a.awaitExit(75); s.exists("ran") || len(a.signals()) != 1 {
		s.Fatalf("the hook ran, or the job got %v", a.signals())
	}
}

func TestHooksThatAreURLs(t *testing.T) {
	s := newScene(t)
	var mu sync.Mutex
	var fetched []string
	checkServer := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if fetched = append(fetched, r.URL.Path); r.URL.Path == "/stopped" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer checkServer.Close()
	a := s.leader("a", longLease+strings.ReplaceAll(" --on-started=URL/started --on-stopping=URL/stopping --on-stopped=URL/stopped?key=secret", "URL", checkServer.URL), "")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(0)
	s.wantError(a.log(), "HTTP status 500")
	s.wantNotIn(a.log(), "secret")
	mu.Lock()
	defer mu.Unlock()
	if got := strings.Join(fetched, " "); got != "/started /stopping /stopped" {
		s.Fatalf("it fetched %s", got)
	}
}
