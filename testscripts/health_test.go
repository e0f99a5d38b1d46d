package testscripts

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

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
		"--health-cmd=LEADER_LEASE=side witness "+stubbornJob+" . hook & yes flood")
	a.awaitExit(75)
	s.wantIn(a.log(), "health check failed (2 of 2), so the term ends: still running after 1s, so it was killed: flood flood")
	if s.wantFree("job"); s.Running("side") || len(a.log()) > 4000 {
		s.Fatalf("the check lives on, or %d bytes reached the log", len(a.log()))
	}
}

func TestHealthChecksDoNotInterruptADrain(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --health-interval=1 --health-retries=1 --grace=0", "-drain=4s -exit=5", "--health-cmd=touch checked; ! grep -q ^signal evidence")
	s.await("it was checked", func() bool { _, err := os.Stat(s.path("checked")); return err == nil })
	a.Signal(syscall.SIGTERM)
	a.awaitExit(5)
}

func TestAHealthCommandDiesWithTheTerm(t *testing.T) {
	slow(t)
	s := newScene(t)
	a := s.leader("a", shortLease+" --health-interval=300", "", "--health-cmd=LEADER_LEASE=side witness -deaf . hook")
	s.await("the check runs", func() bool { return s.Running("side") })
	if s.awaitRenewals("job", 8); !s.Running("side") {
		s.Fatal("renewals should extend the check's deadline")
	}
	a.Signal(syscall.SIGSTOP)
	s.await("the check is dead", func() bool { return !s.Running("side") })
}
