package testscripts

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"leaderexec/internal/clock"
	"leaderexec/testscripts/rig"
)

// A site is a health or ready URL whose answer a test changes.
type site struct {
	url             string
	status, checked atomic.Int32
}

// hanging is the status of a site that does not answer.
const hanging = 0

func (s *scene) site(status int32) *site {
	answers := new(site)
	answers.status.Store(status)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := answers.status.Load()
		answers.checked.Add(1)
		if status == hanging {
			<-r.Context().Done()
			return
		}
		w.WriteHeader(int(status))
	}))
	s.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	answers.url = server.URL
	return answers
}

func TestAReleaseThatFailsBetweenTwoChecksIsNotProven(t *testing.T) {
	eachCase(t, map[string]int32{"it hangs": hanging, "it answers 500": http.StatusInternalServerError}, func(s *scene, failure int32) {
		s.proven(longLease, "")
		health := s.site(http.StatusOK)
		// As with the defaults, the next regular check does not end before --prove-after does.
		trial := s.leader("new", longLease+listening+" --revision=new --prove-after=3 --health-interval=6 --health-retries=1 --health-url="+health.url, "")
		s.await("the first check has passed", func() bool { return health.checked.Load() > 0 })
		health.status.Store(failure)
		s.await("the check for proof has begun", func() bool { return health.checked.Load() > 1 })
		trial.awaitStatus("/readyz", http.StatusServiceUnavailable)
		s.await("the old release leads", func() bool { return strings.HasPrefix(s.order(), "old1 new old") })
		s.wantIn(s.revisions(""), "revision:new,state:failed")
	})
}

func TestAPodWhoseProofIsLateIsNotReady(t *testing.T) {
	s := newScene(t)
	trial := s.leader("new", longLease+listening+" --revision=new --prove-after=0.2 --health-interval=300", "",
		"--health-cmd=if [ -e checked ]; then until [ -e answer ]; do sleep 0.05; done; fi; touch checked")
	s.await("it has been checked", func() bool { return s.exists("checked") })
	trial.awaitStatus("/readyz", http.StatusServiceUnavailable, "not proven yet")
	s.write("answer", "")
	trial.awaitStatus("/readyz", http.StatusOK)
	s.awaitRevision("", "revision:new,state:proven")
}

func TestAFailedReadyCheckCostsTheLabelAndTheProofButNotTheTerm(t *testing.T) {
	s := newScene(t)
	s.pod("a", nil)
	ready := s.site(http.StatusServiceUnavailable)
	a := s.leader("a", longLease+" --revision=new --label-pod=role=leader --pod-name=a --ready-url="+ready.url+quickProof, "")
	s.await("it has been checked for a while", func() bool { return ready.checked.Load() > 2 })
	a.awaitStatus("/readyz", http.StatusServiceUnavailable, "ready check")
	s.awaitLabelled("role=leader", "")
	s.wantIn(s.revisions(""), "state:trial")

	ready.status.Store(http.StatusOK)
	s.awaitLabelled("role=leader", "a")
	s.awaitRevision("", "state:proven")
	a.awaitStatus("/readyz", http.StatusOK)

	ready.status.Store(http.StatusServiceUnavailable)
	s.awaitLabelled("role=leader", "")
	a.awaitStatus("/readyz", http.StatusServiceUnavailable)
	a.stillLeads(2)
}

func TestChecksOfAPort(t *testing.T) {
	s := newScene(t)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := "tcp://" + listener.Addr().String()
	a := s.leader("a", longLease+listening+" --health-interval=1 --health-url="+address+" --ready-url="+address, "", "--ready-cmd=test -e ready")
	a.awaitStatus("/readyz", http.StatusServiceUnavailable, "ready check")
	s.write("ready", "")
	a.awaitStatus("/readyz", http.StatusOK)
	s.check(listener.Close())
	a.awaitExit(75)
	s.wantError(a.log(), "connection refused")
}

func TestProofIsTakenBack(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.proven(shortLease, store)
		flags := shortLease + store + " --revision=new" + quickProof
		first := s.leader("new1", flags, "-exit=1")
		s.awaitRevision(store, "revision:new,state:proven")
		second := s.standby("new2", flags, "")
		s.await("all three wait", func() bool { return len(s.report(store, "job").Queue) == 3 })
		second.awaitStatus("/readyz", http.StatusOK)

		s.check(syscall.Kill(first.awaitJob().PID, syscall.SIGTERM))
		s.await("the old release leads", func() bool { return strings.HasPrefix(s.order(), "old1 new1 old") })
		second.awaitStatus("/readyz", http.StatusServiceUnavailable, "has failed 1 of 3 trials")

		retrial := second.awaitJob()
		s.awaitRevision(store, "revision:new,state:proven")
		lasted := s.Entries(rig.End, "new1")[0].At.Sub(first.awaitJob().At)
		if took := clock.Now().Sub(retrial.At); took < 2*lasted {
			s.Fatalf("the term lasted %v, and the next trial only %v", lasted, took)
		}
	})
}

func TestProofStaysWithNobodyToGoBackTo(t *testing.T) {
	s := newScene(t)
	old := s.leader("old", longLease+" --revision=old"+quickProof, "")
	s.awaitRevision("", "revision:old,state:proven")
	first := s.leader("new1", longLease+" --revision=new"+quickProof, "-exit=1")
	s.awaitRevision("", "revision:new,state:proven")
	old.Signal(syscall.SIGTERM)
	old.awaitExit(143)
	second := s.standby("new2", longLease+" --revision=new"+quickProof, "")
	s.awaitQueue("", "job", "new2")
	s.check(syscall.Kill(first.awaitJob().PID, syscall.SIGTERM))
	second.awaitJob()
	s.wantIn(s.revisions(""), "revision:new,state:proven")
}

func TestAWarmStandbyThatFailedItsLastCheckGoesLast(t *testing.T) {
	s := newSerialScene(t)
	a := s.leader("a", longLease, "")
	standby := func(name string) (*candidate, *site) {
		health := s.site(http.StatusOK)
		c := s.start(name, warm+" --health-interval=0.5 --health-retries=1000 --health-url="+health.url, "")
		c.awaitLog(" in the queue")
		return c, health
	}
	b, health := standby("b")
	c, _ := standby("c")
	health.status.Store(http.StatusInternalServerError)
	b.awaitLog("health check failed (2 of")
	a.Signal(syscall.SIGTERM)
	s.awaitOrder("a c")
	c.Signal(syscall.SIGTERM) // It is still better than nobody.
	s.awaitOrder("a c b")
}

func TestAThawedLeaderLeavesItsSuccessorsLabel(t *testing.T) {
	s := newScene(t)
	s.pod("a", nil)
	s.pod("b", nil)
	// a is frozen while its list of the pods is on the way, so that it reads one from b's term.
	proxy, via := s.proxy()
	var holdLists atomic.Bool
	listing, thawed := make(chan struct{}, 100), make(chan struct{})
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/pods") && holdLists.Load() {
			listing <- struct{}{}
			<-thawed
		}
		upstream.ServeHTTP(w, r)
	})
	const flags = shortLease + " --label-pod=role=leader --pod-name="
	a := s.leader("a", flags+"a --rejoin"+via, "")
	s.awaitLabelled("role=leader", "a")
	s.standby("b", flags+"b --lease-duration=300", "")
	holdLists.Store(true)
	s.await("a lists the pods", func() bool { return len(listing) > 0 })
	a.Signal(syscall.SIGSTOP)
	s.awaitLabelled("role=leader", "b")
	close(thawed)
	a.Signal(syscall.SIGCONT)
	a.awaitLog("standing by again")
	a.awaitLog("held by b")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(143)
	s.awaitLabelled("role=leader", "b")
}
