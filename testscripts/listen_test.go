package testscripts

import (
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"leaderexec/testscripts/rig"
)

func TestRoutes(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	relay.Cut()
	a := s.start("a", shortLease+via+listening+" --rejoin --health-interval=1 --health-retries=1000", "", "--health-cmd=test -e healthy")
	a.awaitStatus("/healthz", 200)
	a.awaitStatus("/readyz", 503, "not been read")
	a.awaitStatus("/leader", 503, `"leading":false,"holder":""`)

	relay.Restore()
	a.awaitStatus("/leader", 200, `"leading":true,"holder":"a"`)
	a.awaitStatus("/readyz", 503, "health check")
	a.awaitStatus("/serving", 503, "health check")
	s.write("healthy", "")
	a.awaitStatus("/readyz", 200)
	a.awaitStatus("/serving", 200)
	s.awaitRenewals("job", 1)
	a.awaitStatus("/metrics", 200, "\nleaderexec_leading 1\n", "\nleaderexec_deadline_seconds 4.", `leaderexec_terms_total{reason="lost"} 0`)
	b := s.standby("b", shortLease+listening, "")
	b.awaitStatus("/readyz", 200)
	b.awaitStatus("/serving", 503, "not serving")
	b.awaitStatus("/leader", 503, `"leading":false,"holder":"a"`)

	relay.Cut()
	b.awaitStatus("/leader", 200)
	a.awaitStatus("/healthz", 200)
	a.awaitStatus("/leader", 503, `"holder":""`)
	a.awaitStatus("/metrics", 200, "\nleaderexec_leading 0\n", "\nleaderexec_deadline_seconds 0\n", `leaderexec_terms_total{reason="lost"} 1`)
	if _, body := a.get("/metrics"); strings.Contains(body, "failures_total 0\n") || strings.Contains(body, "duration_seconds_count 0\n") {
		s.Fatalf("renewals were not counted:\n%s", body)
	}
	response, err := http.Post("http://"+b.address()+"/leader", "text/plain", nil)
	s.check(err)
	if s.check(response.Body.Close()); response.StatusCode != http.StatusMethodNotAllowed {
		s.Fatalf("POST gave %s", response.Status)
	}
}

func TestALeaderThatWindsDownIsNotServing(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+listening+" --stop-delay=300 --kill-after=600", "")
	a.awaitStatus("/serving", 200)
	a.Signal(syscall.SIGTERM)
	a.awaitStatus("/serving", 503)
	a.awaitStatus("/leader", 200)
}

func TestAHolderThatDiedAnHourAgoIsNotCalledLive(t *testing.T) {
	s := newScene(t)
	s.foreignLease("job", "ghost", 300, time.Now().Add(-time.Hour))
	a := s.start("a", longLease+listening, "", "--on-new-leader=echo called >>seen")
	a.awaitStatus("/readyz", 200)
	if _, body := a.get("/leader"); !strings.Contains(body, `"holder":""`) {
		s.Fatalf("/leader says %s", body)
	}
	if s.wantIn(s.run(0, "leaderexec", "status", "job", "-o", "json"), `"state": "stale"`); s.read("seen") != "" {
		s.Fatal("--on-new-leader announced it")
	}
}

func TestSlowAndNumerousClients(t *testing.T) {
	s := newScene(t)
	a := s.launch("a", s.command(append([]string{"sh", "-c", `ulimit -n 256; exec "$@"`, "sh"}, s.witnessCommand("a", longLease+listening, "")...)...))
	a.awaitJob()
	for range 600 {
		conn := must(net.Dial("tcp", a.address()))
		defer conn.Close()
		_, _ = io.WriteString(conn, "GET /metrics HTTP/1.1\r\nHost: never finished") // It may have been shed already.
	}
	a.stillLeads(2)
	a.awaitStatus("/healthz", 200)
	if open := rig.Descriptors(a.PID()); open > 160 {
		s.Fatalf("%d descriptors are open", open)
	}
}

func TestAPortInUseFailsAtStart(t *testing.T) {
	s := newScene(t)
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	s.wantIn(s.run(125, "leaderexec", "--lease=job", "--listen="+taken.Addr().String(), "true"), "address already in use", "choose a free port")
	if s.lease("job").UID != "" {
		s.Fatal("the Lease was touched")
	}
}
