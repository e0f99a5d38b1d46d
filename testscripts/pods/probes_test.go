//go:build pods

package pods

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"leaderexec/testscripts/rig"
)

// nodeAddress exists only in the node's own network namespace.
const nodeAddress = "10.77.0.1"

// probeCases have the probe that is named after the first part of each path, or after the gRPC service.
var probeCases = []struct {
	name, probe string
	ready       bool
}{
	{"ok", "httpGet: {port: HTTP, path: /ok/200}", true},
	{"cached", "httpGet: {port: HTTP, path: /cached/304}", true},
	{"missing", "httpGet: {port: HTTP, path: /missing/404}", false},
	{"to-ok", "httpGet: {port: HTTP, path: '/to-ok/302?to=/followed/200'}", true},
	{"to-error", "httpGet: {port: HTTP, path: '/to-error/302?to=/followed/500'}", false},
	{"to-elsewhere", "httpGet: {port: HTTP, path: '/to-elsewhere/302?to=http://elsewhere.invalid/'}", true},
	{"loop", "httpGet: {port: HTTP, path: '/loop/302?to=/followed/302'}", false},
	{"headers", "httpGet: {port: HTTP, path: /headers/200, httpHeaders: " +
		"[{name: Host, value: shop}, {name: Accept, value: ''}, {name: x-a, value: '1'}, {name: X-A, value: '2'}]}", true},
	{"delayed", "initialDelaySeconds: 3, httpGet: {port: HTTP, path: /delayed/200}", true},
	{"below-threshold", "failureThreshold: 3, httpGet: {port: HTTP, path: '/below-threshold/500?pass-every=3'}", true},
	{"at-threshold", "failureThreshold: 3, httpGet: {port: HTTP, path: '/at-threshold/500?pass-every=100000'}", false},
	{"serving", "grpc: {port: GRPC, service: serving}", true},
	{"not-serving", "grpc: {port: GRPC, service: not-serving}", false},
	{"unknown", "grpc: {port: GRPC, service: unknown}", false},
}

// A probed is a server for one prober, the kubelet or leaderexec.
type probed struct {
	healthpb.UnimplementedHealthServer
	ports *strings.Replacer

	mu sync.Mutex
	// probes counts them for each case, and headers has those of the last.
	probes  map[string]int
	headers map[string]string
}

func newProbed(t *testing.T) *probed {
	httpListener := rig.Must(net.Listen("tcp", nodeAddress+":0"))
	grpcListener := rig.Must(net.Listen("tcp", nodeAddress+":0"))
	port := func(l net.Listener) string { return strconv.Itoa(l.Addr().(*net.TCPAddr).Port) }
	p := &probed{
		ports:   strings.NewReplacer("HTTP", port(httpListener), "GRPC", port(grpcListener)),
		probes:  map[string]int{},
		headers: map[string]string{},
	}
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, p)
	go func() { _ = server.Serve(grpcListener) }()
	go func() { _ = http.Serve(httpListener, p) }()
	t.Cleanup(func() {
		server.Stop()
		httpListener.Close()
	})
	return p
}

// record returns how many probes of the case have come before.
func (p *probed) record(name, headers string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.headers[name] = headers
	p.probes[name]++
	return p.probes[name] - 1
}

func (p *probed) seen(name string) (probes int, headers string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.probes[name], p.headers[name]
}

func (p *probed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, code, _ := strings.Cut(r.URL.Path[1:], "/")
	host, _, _ := strings.Cut(r.Host, ":")
	earlier := p.record(name, fmt.Sprint(host, r.Header))
	if every, _ := strconv.Atoi(r.URL.Query().Get("pass-every")); every > 0 && earlier%every == 0 {
		return
	}
	w.Header().Set("Location", cmp.Or(r.URL.Query().Get("to"), r.URL.Path))
	w.WriteHeader(rig.Must(strconv.Atoi(code)))
}

func (p *probed) Check(_ context.Context, request *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	p.record(request.GetService(), "")
	switch request.GetService() {
	case "serving":
		return &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVING}, nil
	case "not-serving":
		return &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_NOT_SERVING}, nil
	default:
		return nil, status.Error(codes.NotFound, "no such service")
	}
}

func (p *probed) container(name, probe string) string {
	return fmt.Sprintf(`{name: %s, image: "127.0.0.1:5000/shop:nginx", command: [sleep, "3600"], readinessProbe: {%s}}`,
		name, "periodSeconds: 1, timeoutSeconds: 30, "+p.ports.Replace(probe))
}

// startCarriedOver runs leaderexec on the node, with the flags that inject chooses for a container's probe.
// It returns a function that reads its log.
func (s *site) startCarriedOver(name, container string) (log func() string) {
	manifest := "{apiVersion: batch/v1, kind: Job, metadata: {name: " + name + "}, spec: {template: {spec: {containers: [" + container + "]}}}}"
	wrapped := s.mustOutput("---\n"+manifest, "leaderexec", "inject", ownImage, "--assume-wrapped", "--events=false")
	var job struct {
		Spec struct{ Template core.PodTemplateSpec }
	}
	rig.Must(0, yaml.Unmarshal([]byte(wrapped[strings.LastIndex(wrapped, "---\n"):]), &job))
	args := []string{"--local=" + s.TempDir()}
	for _, word := range job.Spec.Template.Spec.Containers[0].Command[1:] {
		args = append(args, strings.ReplaceAll(word, "$(LEADEREXEC_POD_IP)", nodeAddress))
	}

	file := rig.Must(os.Create(filepath.Join(s.TempDir(), "log")))
	defer file.Close()
	cmd := exec.Command("leaderexec", args...)
	cmd.Stderr = file
	process := rig.Must(rig.Launch(cmd))
	s.Cleanup(func() {
		process.Signal(syscall.SIGTERM)
		process.Wait()
	})
	return func() string { return string(rig.Must(os.ReadFile(file.Name()))) }
}

func TestCarriedOverProbesAgreeWithTheKubelet(t *testing.T) {
	s := newSite(t, "probes")
	// With the node's network, the pod's address is that of the servers in this process.
	s.kubectl("label", "--overwrite", "namespace", s.namespace, "pod-security.kubernetes.io/enforce=privileged")
	kubelet, ours := newProbed(t), newProbed(t)
	var containers []string
	logs := map[string]func() string{}
	for _, c := range probeCases {
		containers = append(containers, kubelet.container(c.name, c.probe))
		logs[c.name] = s.startCarriedOver(c.name, ours.container(c.name, c.probe))
	}
	s.await("the default account exists", func() bool { _, err := s.try("", "kubectl", "get", "serviceaccount/default"); return err == nil })
	s.feed("---\n{apiVersion: v1, kind: Pod, metadata: {name: probes}, spec: {hostNetwork: true, terminationGracePeriodSeconds: 0, "+
		"containers: ["+strings.Join(containers, ", ")+"]}}", "apply", "-f", "-")

	for _, c := range probeCases {
		s.await("both have probed "+c.name+" often", func() bool {
			byKubelet, _ := kubelet.seen(c.name)
			byUs, _ := ours.seen(c.name)
			return min(byKubelet, byUs) > 8
		})
		s.await(fmt.Sprintf("the kubelet says that %s is ready: %v", c.name, c.ready), func() bool {
			pod := rig.Must(client.CoreV1().Pods(s.namespace).Get(s.Context(), "probes", meta.GetOptions{}))
			return slices.ContainsFunc(pod.Status.ContainerStatuses, func(container core.ContainerStatus) bool {
				return container.Name == c.name && container.Ready == c.ready
			})
		})
		log := logs[c.name]()
		if ready := strings.Contains(log, "the job is ready") && !strings.Contains(log, "no longer ready"); ready != c.ready {
			t.Errorf("%s: leaderexec disagrees with the kubelet:\n%s", c.name, log)
		}
		_, want := kubelet.seen(c.name)
		if _, got := ours.seen(c.name); got != want {
			t.Errorf("%s: leaderexec sent %s, and the kubelet %s", c.name, got, want)
		}
	}
}
