package testscripts

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// A checkServer is a health or ready URL whose answer a test changes.
type checkServer struct {
	url             string
	status, checked atomic.Int32
}

// hanging is the status of a checkServer that does not answer.
const hanging = 0

func (s *scene) newCheckServer(status int32) *checkServer {
	answers := new(checkServer)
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
	slow(t)
	eachCase(t, map[string]int32{"it hangs": hanging, "it answers 500": http.StatusInternalServerError}, func(s *scene, failure int32) {
		s.startProvenRevision(longLease, "")
		health := s.newCheckServer(http.StatusOK)
		// As with the defaults, the next regular check does not end before --prove-after does.
		trial := s.leader("new", longLease+listening+" --revision=new --prove-after=3 --health-interval=6 --health-retries=1 --health-url="+health.url, "")
		s.await("the first check has passed", func() bool { return health.checked.Load() > 0 })
		health.status.Store(failure)
		s.await("the check for proof has begun", func() bool { return health.checked.Load() > 1 })
		trial.awaitStatus("/readyz", http.StatusServiceUnavailable)
		s.await("the old release leads", func() bool { return strings.HasPrefix(s.startOrder(), "old1 new old") })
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
	ready := s.newCheckServer(http.StatusServiceUnavailable)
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
