package testscripts

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/testscripts/rig"
)

const listening = " --listen=127.0.0.1:0"

func (c *candidate) address() string {
	c.awaitLog("listen=")
	return regexp.MustCompile(`listen=(\S+)`).FindStringSubmatch(c.log())[1]
}

func (c *candidate) get(route string) (int, string) {
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + c.address() + route)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func (c *candidate) awaitStatus(route string, want int, parts ...string) {
	c.scene.Helper()
	c.scene.await(fmt.Sprintf("%s of %s gives %d %q", route, c.name, want, parts), func() bool {
		status, body := c.get(route)
		return status == want && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(body, part) })
	})
}

func TestRoutes(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	relay.Cut()
	a := s.start("a", shortLease+via+listening+" --rejoin --health-interval=1 --health-retries=1000", "", "--health-cmd=test -e healthy")
	a.awaitStatus("/healthz", 200)
	a.awaitStatus("/readyz", 503, "not been read")
	a.awaitStatus("/leader", 503, `"leading":false,"holder":""`)

	relay.Mend()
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
	b.awaitStatus("/serving", 503, "not at work")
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
	a := s.launch("a", s.command(append([]string{"sh", "-c", `ulimit -n 256; exec "$@"`, "sh"}, s.words("a", longLease+listening, "")...)...))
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

func (s *scene) pod(name string, labels map[string]string) {
	must(s.cluster().Client.CoreV1().Pods(s.namespace()).Create(s.Context(), &core.Pod{
		ObjectMeta: meta.ObjectMeta{Name: name, Labels: labels},
		Spec:       core.PodSpec{Containers: []core.Container{{Name: "app", Image: "app"}}},
	}, meta.CreateOptions{}))
}

func (s *scene) awaitLabelled(selector, want string) {
	s.Helper()
	s.await(selector+" selects "+want, func() bool {
		var names []string
		for _, pod := range must(s.cluster().Client.CoreV1().Pods(s.namespace()).List(s.Context(), meta.ListOptions{LabelSelector: selector})).Items {
			names = append(names, pod.Name)
		}
		return strings.Join(names, " ") == want
	})
}

func TestTheLabelFollowsTheLeader(t *testing.T) {
	s := newScene(t)
	for _, name := range []string{"a", "b", "other"} {
		s.pod(name, map[string]string{"app": "kept"})
	}
	s.pod("c", map[string]string{"app": "kept", "role": "leader"}) // Left by an earlier container.
	const flags = longLease + " --label-pod=role=leader --pod-name="
	s.leader("other", flags+"other --lease=unrelated", "")
	s.awaitLabelled("role=leader", "other")

	a := s.leader("a", flags+"a --health-interval=1 --health-start-period=300", "", "--health-cmd=echo >>checks; test -e healthy")
	s.awaitFile("checks", "\n\n\n")
	s.awaitLabelled("role=leader", "other")
	s.write("healthy", "")
	s.awaitLabelled("role=leader", "a other")

	b := s.standby("b", flags+"b", "-deaf")
	a.Signal(syscall.SIGKILL)
	s.awaitLabelled("role=leader", "b other")
	b.Signal(syscall.SIGTERM) // It drains for ever, but takes no more traffic.
	s.awaitLabelled("role=leader", "other")
	s.awaitLabelled("app=kept", "a b c other")
}

func (s *scene) events() string {
	var lines []string
	for _, event := range must(s.cluster().Client.CoreV1().Events(s.namespace()).List(s.Context(), meta.ListOptions{
		FieldSelector: "involvedObject.uid=" + string(s.lease("job").UID),
	})).Items {
		lines = append(lines, event.Type+" "+event.Reason+" "+event.Message)
	}
	return strings.Join(lines, "\n")
}

func TestLabelAndEventFailuresAreRetriedAndDelayNothing(t *testing.T) {
	s := newScene(t)
	s.pod("a", nil)
	proxy, via := s.proxy()
	var failures atomic.Int32
	var hang atomic.Bool
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		switch isCore := strings.HasPrefix(r.URL.Path, "/api/"); {
		case isCore && hang.Load():
			<-r.Context().Done()
		case isCore && failures.Add(1) <= 6:
			http.Error(w, "try later", http.StatusServiceUnavailable)
		default:
			upstream.ServeHTTP(w, r)
		}
	})
	a := s.leader("a", longLease+via+" --events --label-pod=role=leader --pod-name=a", "")
	s.awaitLabelled("role=leader", "a")
	s.await("the Event is there", func() bool { return strings.Contains(s.events(), "Normal TermStarted a leads") })
	s.wantIn(a.log(), "--label-pod failed", "--events failed")

	b := s.standby("b", longLease+" --events", "-exit=1")
	hang.Store(true)
	a.Signal(syscall.SIGTERM)
	s.check(syscall.Kill(b.awaitJob().PID, syscall.SIGTERM))
	a.awaitExit(0)
	b.awaitExit(1)
	s.wantIn(s.events(), "Warning TermEnded b stopped leading: exited, exit status 1")
}
