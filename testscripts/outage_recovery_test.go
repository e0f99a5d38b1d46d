package testscripts

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// What happens when the server comes back, with or without --ride-out.

// A gate lets one candidate reach the server, or not.
type gate struct {
	via             string
	shut, lastWrite atomic.Bool
	// answered counts the reads that have been passed on.
	answered atomic.Int32
}

func (s *scene) newGate() *gate {
	proxy, via := s.proxy()
	d := &gate{via: via}
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.Method == http.MethodPut && d.lastWrite.Swap(false) {
			d.shut.Store(true)
			upstream.ServeHTTP(discardResponse(), detach(r)) // It lands, and gets no answer.
		}
		if d.shut.Load() || r.URL.Query().Has("watch") {
			http.Error(w, "away", http.StatusServiceUnavailable)
			return
		}
		if upstream.ServeHTTP(w, r); r.Method == http.MethodGet {
			d.answered.Add(1)
		}
	})
	return d
}

// open returns once the candidate has read the Lease again.
func (d *gate) open(s *scene) {
	before := d.answered.Load()
	d.shut.Store(false)
	s.await("the Lease is read again", func() bool { return d.answered.Load() > before })
}

// waitASecond lets time pass by the pace of an unrelated holder.
func (s *scene) waitASecond() {
	if s.holder("clock") == "" {
		s.launch("clock", s.command("leaderexec", "--lease=clock", "--lease-duration=300", "--retry-period=0.25", "sleep", "600"))
	}
	s.awaitRenewals("clock", 4)
}

func (s *scene) wantLastTerm(holder, reason string) {
	s.Helper()
	for _, term := range s.report("", "job").History {
		if term.Holder == holder && term.Reason == reason {
			return
		}
	}
	s.Fatalf("want a term of %s that ended as %s in %+v", holder, reason, s.report("", "job").History)
}

func TestAHolderThatOutlivesAnOutageReleases(t *testing.T) {
	s := newScene(t)
	door := s.newGate()
	a := s.leader("a", shortLease+door.via+" --rejoin --events", "")
	s.await("the term has its Event", func() bool { return strings.Contains(s.events(), "TermStarted") })
	door.lastWrite.Store(true)
	a.awaitLog("standing by again")
	door.open(s)
	a.awaitTerm(2)
	s.wantNotIn(a.log(), "abandoned")
	s.wantLastTerm("a", "lost")
	s.await("the loss has its Event", func() bool { return strings.Contains(s.events(), "a stopped leading: lost") })
}

func TestAContainerThatRestartsDuringAnOutageReleases(t *testing.T) {
	slow(t)
	s := newScene(t)
	door := s.newGate()
	a := s.container("a", "pod", shortLease+door.via)
	a.awaitJob()
	door.lastWrite.Store(true)
	a.awaitExit(75)
	b := s.container("b", "pod", shortLease+door.via)
	b.awaitLog("is not released yet")
	door.open(s)
	b.awaitJob()
	s.wantLastTerm("web-0", "lost")
}

func TestARunThatSucceededDuringAnOutageIsNotRepeated(t *testing.T) {
	slow(t)
	eachCase(t, map[string]bool{"a key": false, "a tick": true}, func(s *scene, scheduled bool) {
		flags, whole := "--once=v1", []string(nil)
		if scheduled {
			fields, tick := rareSchedule()
			s.setScheduleInUseSince(fields, tick.AddDate(0, 0, -1))
			flags = inUTC
			whole = []string{"--schedule=" + fields}
		}
		runner, standby := s.newGate(), s.newGate()
		a := s.leader("a", flags+runner.via, "", whole...)
		b := s.standby("b", flags+standby.via, "", whole...)
		runner.shut.Store(true)
		standby.shut.Store(true)
		s.check(syscall.Kill(a.awaitJob().PID, syscall.SIGTERM))
		a.awaitLog("is not on the Lease yet")
		s.waitASecond()
		standby.open(s)
		runner.open(s)
		b.awaitLog("settled: succeeded")
		b.neverStarted()
		s.wantFree("job")
	})
}

// Its cases run alongside each other but no other test, because on a busy machine a waiter can lose
// its turn by being slow.
func TestWaitersKeepTheirOrderThroughAnOutage(t *testing.T) {
	long(t)
	for name, c := range map[string]struct {
		ahead, behind string
		// unseen has the holder renew after the waiters have lost the server, so that each counts the expiry from its own return.
		unseen bool
	}{
		"a hotfix before a plain deploy":               {ahead: " --priority=1"},
		"the same after a renewal that neither saw":    {ahead: " --priority=1", unseen: true},
		"a proven revision before one that has failed": {ahead: " --revision=good", behind: " --revision=bad"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.setAnnotation("revisions", `{"v":1,"proven":["good"],"failed":[{"id":"bad","failures":3}]}`)
			// The retry period is short, so that the two notice the server's return well within a second.
			const timing = shortLease + " --retry-period=0.2"
			holder, ahead, behind := s.newGate(), s.newGate(), s.newGate()
			a := s.leader("a", timing+holder.via, "")
			first := s.startQueued("first", timing+c.ahead+ahead.via)
			second := s.standby("second", timing+c.behind+behind.via, "-for=0")
			if !c.unseen {
				holder.shut.Store(true)
				a.awaitLog("trying again")
				ahead.open(s)
				behind.open(s)
			}
			ahead.shut.Store(true)
			behind.shut.Store(true)
			first.awaitLog("trying again")
			second.awaitLog("trying again")
			if c.unseen {
				s.awaitRenewals("job", 1)
				holder.shut.Store(true)
			}
			a.awaitExit(75)
			s.waitASecond()
			s.awaitRenewals("clock", 16) // The Lease has run out, and so has every head start.
			behind.open(s)
			s.awaitRenewals("clock", 4) // Longer than the usual head start.
			ahead.open(s)
			s.awaitOrder("a first second")
		})
	}
}

// Connections that were opened during the cut stay dead, as behind some load balancers.
func TestAServersReturnIsNoticedWhileARequestHangs(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	relay.Cut()
	a := s.start("a", "--lease-duration=30"+via, "")
	a.awaitLog("no answer about Lease")
	s.waitASecond() // Its next request is under way by now, with a timeout of 16s.
	relay.Restore()
	a.awaitJob()
	if failures := strings.Count(a.log(), "no answer about Lease"); failures != 1 {
		s.Fatalf("%d requests timed out", failures)
	}
}

// container starts a candidate as PID 1, with a directory of the scene as its /dev/shm.
func (s *scene) container(name, shm, flags string) *candidate {
	s.check(os.MkdirAll(s.path(shm), 0o755))
	return s.launch(name, s.command(slices.Concat(inNamespaces, []string{"sh", "-ec", `mount --bind "$0" /dev/shm; exec "$@"`, shm},
		s.witnessCommand(name, flags, "-daemon", "--identity=web-0", "--grace=0.1"))...))
}
