package testscripts

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

// --once: a skipped run must not count as work that was done, and work must not be done twice.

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
		if s.startOrder() != runner.Name {
			s.Fatalf("it ran on %s", s.startOrder())
		}
	})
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
						upstream.ServeHTTP(discardResponse(), detach(r))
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
		{"killed during the run", func(s *scene) { s.leader("a", longLease+" --once=key", stubbornJob).Signal(syscall.SIGKILL) }, [3]int{reruns, reruns, 75}},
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

// systemd signals every process of a service, so the job may be gone before we hear of our own TERM.
func TestTermToEveryProcessIsAnInterruption(t *testing.T) {
	s := newScene(t)
	for i := range 15 {
		name := fmt.Sprint("run", i)
		c := s.launch(name, s.command(append([]string{staticBinary.get()}, s.witnessCommand(name, "--once=key", "")[1:]...)...))
		job := c.awaitJob().PID
		c.Signal(syscall.SIGTERM)
		_ = syscall.Kill(job, syscall.SIGTERM) // The forwarded one may have been quicker.
		c.awaitExit(75)
	}
}

func TestWaitersForAKeyShareItsFailure(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		migrate := func(name string) *candidate {
			return s.launch(name, s.command(s.wrapperCommand(name, longLease+store+" --once=v3", "sh", "-c",
				"echo +10 >>balance; until [ -e fail ]; do sleep 0.05; done; exit 3")...))
		}
		a := migrate("a")
		s.awaitFile("balance", "+10")
		b, c := migrate("b"), migrate("c")
		b.awaitLog("held by a")
		c.awaitLog("held by a")
		s.write("fail", "")
		for _, replica := range []*candidate{a, b, c} {
			replica.awaitExit(3)
		}
		if s.wantError(b.log(), "settled: failed"); s.read("balance") != "+10\n" {
			s.Fatalf("the balance has %q", s.read("balance"))
		}
		if migrate("later").awaitExit(3); s.read("balance") != "+10\n+10\n" {
			s.Fatal("one that starts later should try again")
		}
	})
}

func TestAReplicaThatIsSlowToConnectSharesTheFailure(t *testing.T) {
	s := newScene(t)
	via := s.pluginAccess("touch started; until [ -e failed ]; do sleep 0.05; done", "")
	slow := s.start("slow", "--once=v3"+via, "")
	s.await("it has started", func() bool { return s.exists("started") })
	s.run(3, s.witnessCommand("quick", "--once=v3", "-for=0 -exit=3")...)
	s.write("failed", "")
	slow.awaitExit(3)
	slow.neverStarted()
}

func TestAKeyStaysSettledAfterManyOthers(t *testing.T) {
	s := newScene(t)
	ours := binary{s, staticBinary.get(), s.localStore()}
	for i := range 34 {
		ours.run(0, fmt.Sprintf("--lease=job --once=v%d true", i))
	}
	s.wantIn(ours.run(0, "--lease=job --once=v0 false"), "settled: succeeded")
	binary{s, secondRelease.get(), ours.store}.run(0, "--lease=job --once=old true")
	ours.run(0, "--lease=job --once=v1 false")
	ours.run(0, "forget job v0")
	ours.run(1, "--lease=job --once=v0 false")
}
