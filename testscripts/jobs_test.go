package testscripts

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"leaderexec/testscripts/rig"
)

func TestFiveInitContainersMigrateOnce(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		all := map[string]*candidate{}
		for _, name := range strings.Fields("a b c d e") {
			all[name] = s.start(name, longLease+store+" --once=v1", "")
		}
		s.await("one migrates", func() bool { return len(s.Entries(rig.Start)) > 0 })
		runner := s.Entries(rig.Start)[0]
		for name, c := range all {
			if name != runner.Name {
				if c.awaitLog("held by " + runner.Name); c.Exited() {
					s.Fatalf("%s exited before the migration had succeeded", name)
				}
			}
		}
		s.check(syscall.Kill(runner.PID, syscall.SIGTERM)) // Not through leaderexec, so it exits 0 unasked.
		for _, c := range all {
			c.awaitExit(0)
		}
		if s.order() != runner.Name {
			s.Fatalf("it ran on %s", s.order())
		}
	})
}

func TestASettledKeyCostsOneRequest(t *testing.T) {
	s := newScene(t)
	s.start("a", "--once=v1", "-for=0").awaitExit(0)
	s.leader("other", longLease+" --once=v2", "")
	proxy, via := s.proxy()
	if s.start("b", "--once=v1 --no-wait"+via, "").awaitExit(0); proxy.Requests() != 1 {
		s.Fatalf("it took %d requests", proxy.Requests())
	}
}

func TestRerunIf(t *testing.T) {
	t.Parallel()
	const reruns = -1
	// killAtWrite kills the runner when its nth write has committed, or instead of it.
	killAtWrite := func(n int, commits bool) func(*scene) {
		return func(s *scene) {
			proxy, via := s.proxy()
			writes, reached, killed := 0, make(chan struct{}), make(chan struct{})
			var mu sync.Mutex
			proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
				mu.Lock()
				if r.Method == http.MethodPut {
					writes++
				}
				fatal := r.Method == http.MethodPut && writes == n
				mu.Unlock()
				switch {
				case r.URL.Query().Has("watch"):
					<-r.Context().Done()
				case !fatal:
					upstream.ServeHTTP(w, r)
				default:
					if commits {
						upstream.ServeHTTP(discarded(), detach(r))
					}
					close(reached)
					<-killed
				}
			})
			a := s.start("a", "--lease-duration=300 --once=key"+via, "-for=0")
			<-reached
			s.await("it has a guard", func() bool { return rig.Guard(a.PID()) != 0 })
			a.Signal(syscall.SIGKILL)
			a.Wait()
			close(killed)
		}
	}
	for _, tt := range []struct {
		name string
		run  func(*scene)
		// The next candidate's status under failed, interrupted and never.
		want [3]int
	}{
		{"succeeded", func(s *scene) { s.start("a", "--once=key", "-for=0").awaitExit(0) }, [3]int{0, 0, 0}},
		{"failed", func(s *scene) { s.start("a", "--once=key", "-for=0 -exit=3").awaitExit(3) }, [3]int{reruns, 3, 3}},
		{"out of time", func(s *scene) { s.start("a", "--once=key --max-run=0.5", "").awaitExit(124) }, [3]int{reruns, 124, 124}},
		{"asked to stop and exits 0", func(s *scene) {
			a := s.leader("a", "--once=key", "")
			a.Signal(syscall.SIGTERM)
			a.awaitExit(75)
		}, [3]int{reruns, reruns, 75}},
		{"killed before the start", killAtWrite(1, true), [3]int{reruns, reruns, 75}},
		{"killed during the run", func(s *scene) { s.leader("a", longLease+" --once=key", stubborn).Signal(syscall.SIGKILL) }, [3]int{reruns, reruns, 75}},
		{"killed between the exit and the record", killAtWrite(2, false), [3]int{reruns, reruns, 75}},
		{"killed after the record", killAtWrite(2, true), [3]int{0, 0, 0}},
		{"killed in its hook", func(s *scene) {
			a := s.start("a", longLease+" --once=key", "-for=0", "--on-stopped=echo in >hook; sleep 600")
			s.awaitFile("hook", "in")
			a.Signal(syscall.SIGKILL)
		}, [3]int{0, 0, 0}},
		{"frozen for good", func(s *scene) { s.leader("a", "--lease-duration=4 --once=key", "").Signal(syscall.SIGSTOP) }, [3]int{reruns, reruns, 75}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := newScene(t)
			tt.run(s)
			// From the strictest, since only a rerun changes the record.
			for i, policy := range []string{"never", "interrupted", "failed"} {
				next, want := s.start(policy, longLease+" --once=key --rerun-if="+policy, "-for=0 -exit=42"), tt.want[2-i]
				if want == reruns {
					next.awaitExit(42)
					return
				}
				next.awaitExit(want)
				next.neverStarted()
			}
		})
	}
}

func TestOncePerPeriodOnTwoHosts(t *testing.T) {
	s := newScene(t)
	const flags = "--once-per=438000h" // Fifty years, so that the test cannot straddle two.
	s.start("a", flags, "-for=10ms -exit=3").awaitExit(3)
	b := s.start("b", flags, "")
	b.awaitExit(3)
	b.neverStarted()
	s.run(0, "leaderexec", "forget", "job", "2019-12-20T00:00:00Z")
	s.start("c", flags, "-for=0 -exit=4").awaitExit(4)
}

func TestOncePerGivesUpWhenItsPeriodEnds(t *testing.T) {
	s := newScene(t)
	s.leader("manual", longLease, "")
	s.start("scheduled", longLease+" --once-per=2s", "").awaitExit(123)
}

func TestSlots(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		all := map[string]*candidate{}
		for _, name := range strings.Fields("a b c d e f") {
			all[name] = s.start(name, longLease+store+" --slots=3", "-daemon", "--grace=0.1", `--on-started=echo "$LEADER_LEASE=$LEADER_SLOT" >>slots`)
		}
		for i, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGTERM, 0} {
			s.await("no slot is idle", func() bool {
				return len(s.Entries(rig.Start)) == 3+i && s.Running("job-0") && s.Running("job-1") && s.Running("job-2")
			})
			if sig != 0 {
				all[s.Entries(rig.Start)[i].Name].Signal(sig)
			}
		}
		s.start("late", longLease+store+" --slots=3 --no-wait", "").awaitExit(123)
		s.wantIn(s.read("slots"), "job-0=0\n", "job-1=1\n", "job-2=2\n")
	})
}

func TestASlotSurvivesACutNetwork(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	s.leader("a", shortLease+via+" --slots=2", stubborn)
	s.leader("b", shortLease+" --slots=2", "")
	c := s.standby("c", shortLease+" --slots=2", "")
	relay.Cut()
	c.awaitJob()
}

func TestACopiedEnvironmentIsNoWayIn(t *testing.T) {
	s := newScene(t)
	s.leader("a", longLease, "", "--on-started=env | grep ^LEADER_ >variables")
	s.run(123, "sh", "-c", `while read -r line; do export "$line"; done <variables; exec leaderexec --lease=job --no-wait witness . b`)
}

func TestStatusPagesThroughFiveThousandLeases(t *testing.T) {
	long(t)
	// Not parallel: the writes would starve the tests with short deadlines.
	s := newSerialScene(t)
	var writers sync.WaitGroup
	for first := range 20 {
		writers.Go(func() {
			for i := first; i < 5000; i += 20 {
				s.foreignLease(fmt.Sprintf("node-%04d", i), "kubelet", 3600, time.Now().Add(time.Duration(i%2)*-2*time.Hour))
			}
		})
	}
	writers.Wait()
	proxy, via := s.proxy()
	var leases []struct{ Name, Holder, State string }
	s.check(json.Unmarshal([]byte(s.run(0, "leaderexec", "status", "-ojson", strings.TrimSpace(via))), &leases))
	if len(leases) != 5000 || proxy.Requests() != 10 {
		s.Fatalf("%d Leases in %d requests", len(leases), proxy.Requests())
	}
	for i, lease := range leases {
		if lease.Name != fmt.Sprintf("node-%04d", i) || lease.Holder != "kubelet" || lease.State != []string{"held", "stale"}[i%2] {
			s.Fatalf("row %d is %+v", i, lease)
		}
	}
}

func TestTheSizeOfALeaseOnTheServer(t *testing.T) {
	s := newScene(t)
	shipped := staticBinary.get()
	size := func(lease string) int {
		return len(must(s.cluster().Client.CoordinationV1().RESTClient().Get().Namespace(s.namespace()).Resource("leases").Name(lease).
			SetHeader("Accept", "application/json").DoRaw(s.Context())))
	}
	for range 10 {
		s.run(0, shipped, "--lease=ordinary", "--message=release 4.2", "true")
	}
	s.leader("holder", longLease+" --lease=ordinary", "")
	for _, name := range []string{"w1", "w2", "w3"} {
		s.queued(name, longLease+" --lease=ordinary")
	}

	identity, message := "--identity="+strings.Repeat("i", 253), "--message="+strings.Repeat("m", 256)
	for i := range 40 {
		s.run(1, shipped, "--lease=job", identity, message, fmt.Sprintf("--once=%0128d", i), fmt.Sprintf("--priority=%064d", i), "false")
	}
	s.leader("full", longLease, "", identity, message)
	for i := range 32 {
		s.launch(fmt.Sprint("waiter", i), s.command(shipped, "--lease=job", identity, message, fmt.Sprintf("--priority=%064d", 1), "true"))
	}
	s.await("the queue is full", func() bool { return len(s.report("", "job").Queue) == 32 })
	if s.Logf("%d and %d bytes", size("ordinary"), size("job")); size("ordinary") > 4<<10 || size("job") > 44<<10 { // Revisions may add 4 KiB.
		s.Fatal("too large")
	}
}

// systemd signals every process of a service, so the job may be gone before we hear of our own TERM.
func TestTermToEveryProcessIsAnInterruption(t *testing.T) {
	s := newScene(t)
	for i := range 15 {
		name := fmt.Sprint("run", i)
		c := s.launch(name, s.command(append([]string{staticBinary.get()}, s.words(name, "--once=key", "")[1:]...)...))
		job := c.awaitJob().PID
		c.Signal(syscall.SIGTERM)
		_ = syscall.Kill(job, syscall.SIGTERM) // The forwarded one may have been quicker.
		c.awaitExit(75)
	}
}

func TestAnInnerLeaderexecsJobIsStoppedOnce(t *testing.T) {
	s := newScene(t)
	a := s.launch("a", s.command(append([]string{"leaderexec", "--lease=outer", "--"}, s.words("a", longLease, "-drain=1s")...)...))
	a.awaitJob()
	s.run(0, "leaderexec", "step-down", "outer")
	if s.wantFree("job"); fmt.Sprint(a.signals()) != "[15]" {
		s.Fatalf("the job got %v", a.signals())
	}
}
