//go:build pods

package pods

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/testscripts/rig"
)

// bigFile is more than the kernel's buffers hold, so that a download stays under way.
const bigFile = 64 << 20

var webServers = map[string][]change{
	"nginx": {flag("--stop-signal", "--stop-signal=QUIT")},
	"httpd": {flag("--stop-signal", "--stop-signal=WINCH"), func(_ *core.PodSpec, c *core.Container) { c.Image = "example/gateway:httpd" }},
}

// gateway serves the evidence directory.
func gateway(t *testing.T, server string, replicas int32) workload {
	w := workload{site: newSite(t, "gateway"), manifest: "active-passive", replicas: replicas, always: append([]change{longLease}, webServers[server]...)}
	for name, size := range map[string]int{"healthz": 1, "drain": 1, "big": bigFile} {
		rig.Must(0, os.WriteFile(filepath.Join(string(w.Evidence), name), make([]byte, size), 0o644))
	}
	return w
}

var browser = http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: time.Second}).DialContext}}

func (s *site) serviceAddress() string {
	return rig.Must(client.CoreV1().Services(s.namespace).Get(s.Context(), s.name, meta.GetOptions{})).Spec.ClusterIP
}

// download starts one through the Service, and returns what finishes it.
func (s *site) download() (finish func()) {
	s.Helper()
	address := s.serviceAddress()
	var body io.ReadCloser
	s.await("the Service answers", func() bool {
		response, err := browser.Get("http://" + address + "/big") //nolint:bodyclose // finish does.
		if err == nil {
			body = response.Body
		}
		return err == nil
	})
	return func() {
		s.Helper()
		defer body.Close()
		if size, err := io.Copy(io.Discard, body); size != bigFile {
			s.Fatalf("the download ended after %d bytes: %v", size, err)
		}
	}
}

// awaitLabelled waits for the label, and for the deletion cost, to be on these pods alone.
func (s *site) awaitLabelled(names ...string) {
	s.Helper()
	s.await("the label and the cost are where they belong", func() bool {
		return !slices.ContainsFunc(s.pods(), func(pod core.Pod) bool {
			want := slices.Contains(names, pod.Name)
			return want != (pod.Labels["leaderexec/role"] == "leader") || want != (pod.Annotations[core.PodDeletionCost] != "")
		})
	})
}

func TestWebServersDrainOnTheirImagesSignal(t *testing.T) {
	t.Parallel()
	for server := range webServers {
		t.Run(server, func(t *testing.T) {
			w := gateway(t, server, 2).up()
			old, finish := w.podNames(), w.download()

			// The standby is deleted too, and must not lead while it terminates.
			stop := w.measure(server + " deleted")
			standby := old[1-slices.Index(old, w.leader())]
			w.kubectl("delete", "pod", standby, "--timeout=20s") // Less than the grace period, so it was not killed.
			w.await("another stands by", func() bool {
				return slices.ContainsFunc(w.pods(), func(pod core.Pod) bool { return !slices.Contains(old, pod.Name) && ready(pod) })
			})
			w.kubectl("delete", "pod", w.leader(), "--wait=false")
			w.awaitLabelled()
			w.wantStarts(1)
			finish()
			if next := w.awaitStart(2); slices.Contains(old, next.Name) {
				t.Fatalf("the terminating pod %s leads", next.Name)
			}
			stop()
			w.awaitReady(2)
			w.awaitLabelled(w.leader())

			finish, stop = w.download(), w.measure(server+" rolled")
			w.apply(good)
			w.awaitLabelled()
			finish()
			w.awaitRollout()
			stop()
			w.wantStarts(3)
			w.download()()
		})
	}
}

func TestScalingDownKeepsTheLeader(t *testing.T) {
	w := gateway(t, "nginx", 1).up()
	w.kubectl("scale", "deployment/gateway", "--replicas=3")
	w.awaitReady(3)
	// Left to itself, a ReplicaSet removes its youngest pods, so one of those must lead.
	oldest := w.leader()
	if output, err := w.try("", "leaderexec", "step-down", w.name); err != nil {
		t.Fatal(output)
	}
	leader := w.awaitStart(2).Name
	if w.awaitLabelled(leader); leader == oldest {
		t.Fatal("it did not step down")
	}
	w.awaitReady(3)
	w.kubectl("scale", "deployment/gateway", "--replicas=1")
	w.awaitReady(1)
	w.wantPods([]string{leader})
	w.wantStarts(2)
}
