package testscripts

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// The election on slow links, under crowds and refusals, and after meddling.

// slowLink returns the flag for a link with a steady round trip.
func (s *scene) slowLink(roundTrip time.Duration) string {
	relay, via := s.relay()
	relay.Delay(roundTrip / 2)
	return via
}

func TestASlowLinkStillLeads(t *testing.T) {
	long(t)
	type link struct {
		flags     string
		roundTrip time.Duration
	}
	eachCase(t, map[string]link{
		"with a short retry period": {"--retry-period=0.5", 3100 * time.Millisecond},
		"from a fresh process":      {"", 2500 * time.Millisecond},
	}, func(s *scene, l link) {
		s.leader("a", l.flags+s.slowLink(l.roundTrip), "").stillLeads(2)
	})
}

func TestALinkAtTheEdgeLeadsOrLetsOthers(t *testing.T) {
	s := newScene(t)
	a := s.start("a", "--lease-duration=2"+s.slowLink(300*time.Millisecond), "")
	s.await("a starts, or gives the Lease up", func() bool {
		return len(a.starts()) > 0 || strings.Contains(a.log(), "warning: gave up the Lease without starting the job")
	})
}

func TestALinkThatIsTooSlowLocksNobodyOut(t *testing.T) {
	s := newScene(t)
	flags := "--lease-duration=2" + s.slowLink(400*time.Millisecond)
	a := s.start("a", flags+" --wait=3", "")
	a.awaitExit(125)
	s.wantError(a.log(), "too slow to renew", "raise --lease-duration")

	c := s.start("c", flags, "")
	c.awaitLog("warning: gave up the Lease without starting the job")
	s.leader("b", longLease, "")
	a.neverStarted()
	c.neverStarted()
}

func TestImpatientWaitersDoNotCostASlowHolderItsTerm(t *testing.T) {
	long(t)
	s := newScene(t)
	a := s.leader("a", s.slowLink(1500*time.Millisecond), "")
	for i := range 25 {
		s.start(fmt.Sprint("waiter", i), "--wait=2", "")
		time.Sleep(time.Second) // The rate at which they arrive.
	}
	a.stillLeads(1)
}

func TestTheAskerIsNextAfterAQuickRelease(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		flags := longLease + store + " --priority="
		s.leader("2", flags+"2", "")
		low := s.standby("1", flags+"1", "")
		for priority := 3; priority < 9; priority++ {
			s.await("1 has bid", func() bool { return strings.Contains(s.notes(store), `"priority":"1"`) })
			s.leader(fmt.Sprint(priority), fmt.Sprint(flags, priority), "")
			low.neverStarted()
			s.wantNotIn(s.notes(store), "failures")
		}
	})
}

func TestAStandbyOutlastsARefusalAtTheHandover(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease, "")
	proxy, via := s.proxy()
	// A set makes no bid, so its first write is the acquisition.
	b := s.standby("b", shortLease+via+" --lease=job,other", "")
	a.stillLeads(14) // Longer than b's lease duration.
	var refused atomic.Int32
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.Method == http.MethodPut && refused.Add(1) <= 8 {
			http.Error(w, "Forbidden", http.StatusForbidden)
		} else {
			upstream.ServeHTTP(w, r)
		}
	})
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
}

func TestASetWhoseRoleLacksALease(t *testing.T) {
	eachCase(t, map[string]string{"altogether": "watch", "for writing": "get watch"}, func(s *scene, verbs string) {
		first := leaseRule(allVerbs)
		first.ResourceNames = []string{"first"}
		a := s.start("a", "--lease=first,second"+s.withToken(s.account("app", first, leaseRule(verbs))), "")
		a.awaitExit(125)
		s.wantError(a.log(), "/second", "leaderexec rbac")
		s.wantFree("first")
	})
}

func TestAnEditIsOneWrite(t *testing.T) {
	s := newScene(t)
	s.run(0, "leaderexec", "--lease=job", "--once=v1", "true")
	proxy, via := s.proxy()
	var writes atomic.Int32
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.Method == http.MethodPut {
			writes.Add(1)
		}
		upstream.ServeHTTP(w, r)
	})
	s.run(0, strings.Fields("leaderexec forget job v1"+via)...)
	s.leader("a", "--lease-duration=300 --grace=300", "-deaf") // No renewal comes between the read and the write.
	s.run(123, strings.Fields("leaderexec step-down job --wait=1"+via)...)
	if writes.Load() != 2 {
		s.Fatalf("%d writes for two edits", writes.Load())
	}
}

func TestAFiveSecondOutageWithDeadConnections(t *testing.T) {
	long(t)
	// From just after a renewal to just before the next.
	phases := map[string]time.Duration{"early": 0, "midway": 1200 * time.Millisecond, "late": 1800 * time.Millisecond}
	eachCase(t, phases, func(s *scene, phase time.Duration) {
		relay, via := s.relay()
		a := s.leader("a", via, "")
		s.awaitRenewals("job", 1)
		time.Sleep(phase)
		outage(relay, 5*time.Second)
		a.stillLeads(3)
	})
}

func outage(relay *cluster.Relay, lasts time.Duration) {
	relay.Cut()
	time.Sleep(lasts)
	relay.Mend()
}

func TestARestoredLeaseIsReleased(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease, "")
	backup := s.lease("job")
	a.stillLeads(3)
	// What clients see of a restore with the revision bumped: old content under a new version.
	s.edit(func(l *coordination.Lease) { l.Spec, l.Annotations = backup.Spec, backup.Annotations })
	a.awaitExit(75)
	s.wantFree("job")
}

func TestANoteThatClaims68Years(t *testing.T) {
	s := newScene(t)
	must(s.leases().Create(s.Context(), &coordination.Lease{ObjectMeta: meta.ObjectMeta{
		Name: "job", Annotations: map[string]string{"leaderexec/term": `{"v":1,"nonce":"x.1","duration":2147483647}`},
	}}, meta.CreateOptions{}))
	s.wantIn(s.run(123, s.words("a", "--no-wait", "")...), "free only in 596523h", "remove the annotation leaderexec/term")
	s.run(0, "kubectl", "annotate", "lease", "job", "leaderexec/term-")
	s.leader("b", "--no-wait", "")
}

func TestAWriteWhoseSyncFailsIsReleased(t *testing.T) {
	s := newScene(t)
	s.run(0, "leaderexec", "--local=locks", "--lease=other", "true")
	a := s.launch("a", s.command(slices.Concat(withLibraries("usr/bin/strace"),
		[]string{"-f", "-o", "/dev/null", "-P", s.path("locks"), "-e", "trace=fsync", "-e", "inject=fsync:error=EIO"},
		s.words("a", longLease+" --local="+s.path("locks"), ""))...))
	a.awaitExit(125)
	s.wantError(a.log(), "input/output error", "check the disk")
	if s.wantIn(s.run(0, "leaderexec", "status", "--local=locks", "job", "-o", "json"), `"state": "free"`, "acquireTime"); len(s.Entries(rig.Start)) > 0 {
		s.Fatal("the job started")
	}
}
