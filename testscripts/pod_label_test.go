package testscripts

import (
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (s *scene) pod(name string, labels map[string]string) {
	must(s.cluster().Client.CoreV1().Pods(s.namespace()).Create(s.Context(), &core.Pod{
		ObjectMeta: meta.ObjectMeta{Name: name, Labels: labels},
		Spec:       core.PodSpec{Containers: []core.Container{{Name: "app", Image: "app"}}},
	}, meta.CreateOptions{}))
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
	b.Signal(syscall.SIGTERM) // It drains forever, but takes no more traffic.
	s.awaitLabelled("role=leader", "other")
	s.awaitLabelled("app=kept", "a b c other")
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

func TestAThawedLeaderLeavesItsSuccessorsLabel(t *testing.T) {
	slow(t)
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
