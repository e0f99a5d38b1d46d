package testscripts

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"leaderexec/testscripts/rig"
)

// The guarantee that two jobs never run at the same time. The scene itself fails on an overlap.

func TestThreeReplicasTakeTurns(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		replicas := map[string]*candidate{"a": s.leader("a", longLease+store, "")}
		replicas["b"], replicas["c"] = s.standby("b", longLease+store, ""), s.standby("c", longLease+store, "")
		for turn := 1; turn <= 3; turn++ {
			s.await("the next starts", func() bool { return len(s.Entries(rig.Start)) >= turn })
			leader := replicas[s.Entries(rig.Start)[turn-1].Name]
			leader.Signal(syscall.SIGTERM)
			leader.awaitExit(0)
		}
		s.wantFree("job")
	})
}

func TestCutNetwork(t *testing.T) {
	t.Parallel()
	for _, grace := range []string{"10s", "60s"} {
		t.Run("grace "+grace, func(t *testing.T) {
			s := newScene(t)
			relay, via := s.relay()
			a := s.leader("a", shortLease+via+" --grace="+grace, stubbornJob)
			b := s.standby("b", shortLease, "")
			relay.Cut()
			b.awaitJob()
			a.awaitExit(75)
			a.awaitSignal(syscall.SIGTERM)
			s.wantIn(a.log(), "leadership lost", "was not released")
		})
	}
}

func TestSlowServer(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", shortLease+via, stubbornJob)
	b := s.standby("b", shortLease, "")
	relay.Delay(4 * time.Second)
	b.awaitJob()
	a.awaitExit(75)
}

func TestALostTermIsReleasedIfTheServerReturns(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", longLease+via+" --renew-deadline=3 --grace=1", "-deaf")
	b := s.standby("b", longLease, "")
	relay.Cut()
	a.awaitSignal(syscall.SIGTERM)
	relay.Restore()
	b.awaitJob()
	a.awaitExit(75)
}

func TestTheLeaseIsHeldThroughALongDrain(t *testing.T) {
	slow(t)
	s := newScene(t)
	a := s.leader("a", shortLease, "-drain=18s -exit=7")
	b := s.standby("b", shortLease, "")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(7)
	if ended := s.Entries(rig.End, "a"); len(ended) != 1 || b.awaitJob().At < ended[0].At {
		s.Fatalf("a's job should end by itself, before b's starts: %+v", ended)
	}
}

func TestOneIdentityStillExcludes(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.leader("a", longLease+store+" --identity=twin", "")
		b := s.standby("b", longLease+store+" --identity=twin", "")
		a.Signal(syscall.SIGTERM)
		b.awaitJob()
	})
}

func TestAWaiterUsesTheHoldersDuration(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", "--lease-duration=60 --retry-period=4", "")
	b := s.standby("b", "--lease-duration=2", "")
	a.stillLeads(2)
	b.neverStarted()
}

func TestADaemonIsDeadBeforeTheRelease(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.leader("a", longLease+store+" --grace=0.5", "-daemon -exit=3")
		b := s.standby("b", longLease+store, "")
		s.check(syscall.Kill(a.awaitJob().PID, syscall.SIGTERM))
		b.awaitJob()
		a.awaitExit(3)
	})
}

func TestWhatIsLeftOfTheJobGetsTheStopSignal(t *testing.T) {
	s := newScene(t)
	a := s.launch("a", s.command("leaderexec", "--lease=job", "--stop-signal=int", "--grace=300", "--linger=0", "sh", "-c",
		`setsid -f witness . a; until grep -qs start evidence; do sleep 0.05; done`))
	a.awaitExit(0)
	s.wantIn(a.log(), "left behind")
	if got := a.signals(); !slices.Equal(got, []string{"2"}) || s.Running("job") {
		s.Fatalf("the daemon got %v, and is running: %v", got, s.Running("job"))
	}
}

func TestKilledSupervisor(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.leader("a", longLease+store, stubbornJob)
		b := s.standby("b", longLease+store, "")
		s.check(syscall.Kill(-a.PID(), syscall.SIGKILL)) // Its whole group, as timeout(1) and CI runners do.
		b.awaitJob()
	})
}

func TestFrozenSupervisor(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.leader("a", shortLease+store, stubbornJob)
		b := s.standby("b", shortLease+store, "")
		a.Signal(syscall.SIGSTOP)
		b.awaitJob()
		a.awaitSignal(syscall.SIGTERM)
		a.Signal(syscall.SIGCONT)
		a.awaitExit(75)
		if len(b.signals()) > 0 || b.Exited() {
			s.Fatal("the thawed leader disturbed its successor")
		}
	})
}

func TestKilledGuard(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease, stubbornJob)
	b := s.standby("b", longLease, "")
	s.check(syscall.Kill(rig.Guard(a.PID()), syscall.SIGKILL))
	b.awaitJob()
	a.awaitExit(75)
}

func TestAStandbyReplacesItsGuard(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease, "")
	b := s.standby("b", longLease, stubbornJob)
	s.await("b has a guard", func() bool { return rig.Guard(b.PID()) != 0 })
	s.check(syscall.Kill(rig.Guard(b.PID()), syscall.SIGKILL))
	a.stillLeads(2)
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
	b.stillLeads(1)
}

func TestAStoppedGuardIsContinued(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease, "-exit=4")
	s.check(syscall.Kill(rig.Guard(a.PID()), syscall.SIGSTOP))
	a.Signal(syscall.SIGTERM)
	a.awaitExit(4)
}

func TestFrozenGuardAndCutNetwork(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", shortLease+via, stubbornJob)
	b := s.standby("b", shortLease, "")
	s.freeze(rig.Guard(a.PID()))
	relay.Cut()
	b.awaitJob()
	a.awaitExit(75)
}

func TestLossOfTheMachine(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", shortLease, "-deaf")
	b := s.standby("b", shortLease, "")
	guard := rig.Guard(a.PID())
	a.Signal(syscall.SIGSTOP)
	s.check(syscall.Kill(guard, syscall.SIGKILL))
	a.Signal(syscall.SIGKILL)
	b.awaitJob()
}

func TestForkChain(t *testing.T) {
	long(t)
	// Not parallel: a chain takes a whole core.
	for _, chain := range []string{"-chain=200000", "-chain=200000 -roam"} {
		for name, fault := range map[string]func(supervisor int) error{
			"supervisor killed": func(pid int) error { return syscall.Kill(pid, syscall.SIGKILL) },
			"supervisor frozen": func(pid int) error { return syscall.Kill(pid, syscall.SIGSTOP) },
			"guard killed":      func(pid int) error { return syscall.Kill(rig.Guard(pid), syscall.SIGKILL) },
		} {
			t.Run(name+" "+chain, func(t *testing.T) {
				s := newSerialScene(t)
				timing := longLease
				if name == "supervisor frozen" {
					timing = "--lease-duration=4"
				}
				supervisor := s.startInPIDNamespace("a", s.witnessCommand("a", timing, "-deaf "+chain))
				b := s.standby("b", longLease, "")
				s.check(fault(supervisor))
				b.awaitJob()
			})
		}
	}
}

func TestTermWhileTheAcquisitionIsInFlight(t *testing.T) {
	t.Parallel()
	for _, fate := range []string{"answered", "committed but unanswered", "committed late"} {
		t.Run(fate, func(t *testing.T) {
			s := newScene(t)
			proxy, via := s.proxy()
			var first sync.Once
			inFlight, proceed, delivered := make(chan struct{}), make(chan struct{}), make(chan struct{})
			proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
				if r.URL.Query().Has("watch") {
					<-r.Context().Done() // Nothing but the reply can tell it that it has acquired.
					return
				}
				held := false
				if r.Method == http.MethodPut {
					first.Do(func() { held = true })
				}
				if !held {
					upstream.ServeHTTP(w, r)
					return
				}
				defer close(delivered)
				request := detach(r)
				if fate == "committed but unanswered" {
					upstream.ServeHTTP(discardResponse(), request)
				}
				close(inFlight)
				<-proceed
				if fate != "committed but unanswered" {
					upstream.ServeHTTP(w, request)
				}
			})
			a := s.start("a", longLease+via, "")
			<-inFlight
			a.Signal(syscall.SIGTERM)
			a.awaitLog("no longer waiting")
			if fate != "answered" {
				a.awaitExit(143)
			}
			close(proceed)
			<-delivered
			a.awaitExit(143)
			a.neverStarted()
			s.wantFree("job")
		})
	}
}

func TestAFullStderrDelaysNothing(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	reader, writer, err := os.Pipe()
	s.check(err)
	defer reader.Close()
	defer writer.Close()
	size := must(unix.FcntlInt(writer.Fd(), unix.F_SETPIPE_SZ, 4096))
	must(writer.WriteString(strings.Repeat("x", size)))
	cmd := s.command(s.witnessCommand("a", shortLease+via+" --log-level=debug", stubbornJob)...)
	cmd.Stderr = writer
	a := s.launch("a", cmd)
	a.awaitJob()
	b := s.standby("b", shortLease, "")
	a.stillLeads(3)
	relay.Cut()
	b.awaitJob()
	a.awaitExit(75)
}

func TestAHungCredentialPluginDelaysNoKill(t *testing.T) {
	slow(t)
	s := newScene(t)
	// The token is always out of date, so the plugin runs for every request.
	via := s.pluginAccess(`while [ -e hang ] && [ -e "$0" ]; do sleep 0.1; done`, `,"expirationTimestamp":"2001-01-01T00:00:00Z"`)
	a := s.leader("a", shortLease+via, stubbornJob)
	b := s.standby("b", shortLease, "")
	a.stillLeads(2)
	s.write("hang", "")
	s.revoke("plugin")
	b.awaitJob()
	a.awaitExit(75)
	s.wantError(a.log(), "leadership lost", `the credential plugin "sh" has not answered`)
}

func TestACrashReleasesImmediately(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.leader("a", longLease+store, "")
		b := s.standby("b", longLease+store, "")
		s.check(syscall.Kill(a.awaitJob().PID, syscall.SIGKILL))
		a.awaitExit(137)
		b.awaitJob()
	})
}
