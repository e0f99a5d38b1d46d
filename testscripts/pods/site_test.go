//go:build pods

package pods

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"leaderexec/internal/clock"
	"leaderexec/testscripts/rig"
)

// waitTimeout bounds every wait. It allows for a rollout on a busy node, and is short of the long Lease.
const waitTimeout = 4 * time.Minute

var (
	// node is the directory that scripts/pods made.
	node   = os.Getenv("NODE")
	client *kubernetes.Clientset
)

func TestMain(m *testing.M) {
	if node == "" {
		fmt.Fprintln(os.Stderr, "these tests run on the node of scripts/pods")
		os.Exit(1)
	}
	config := rig.Must(clientcmd.BuildConfigFromFlags("", filepath.Join(node, "state/kubeconfig")))
	config.QPS = -1
	client = kubernetes.NewForConfigOrDie(config)
	os.Exit(m.Run())
}

// A site is one test's namespace, under Pod Security "restricted", with a volume for the jobs' evidence.
// Every site fails on an overlap, or a token that does not grow.
type site struct {
	*testing.T
	rig.Evidence
	namespace string
	// name is the workload's, its main container's and its Lease's.
	name string
}

const volume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: NAME}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], hostPath: {path: PATH}, claimRef: {namespace: NAME, name: evidence}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: evidence}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}, volumeName: NAME}
`

func newSite(t *testing.T, name string) *site {
	t.Parallel()
	return newSerialSite(t, name)
}

func newSerialSite(t *testing.T, name string) *site {
	s := &site{T: t, name: name}
	s.namespace = rig.Must(client.CoreV1().Namespaces().Create(t.Context(), &core.Namespace{ObjectMeta: meta.ObjectMeta{
		GenerateName: "test-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, meta.CreateOptions{})).Name
	dir := filepath.Join(node, "state", s.namespace)
	rig.Must(0, os.Mkdir(dir, 0))
	rig.Must(0, os.Chmod(dir, 0o777))
	s.Evidence = rig.Evidence(dir)
	s.feed(strings.NewReplacer("NAME", s.namespace, "PATH", dir).Replace(volume), "apply", "-f", "-")
	t.Cleanup(s.end)
	return s
}

func (s *site) end() {
	if overlaps := s.Entries(rig.Overlap); len(overlaps) > 0 {
		s.Errorf("two jobs at once: %+v", overlaps)
	}
	if err := s.TokenFault(); err != nil {
		s.Error(err)
	}
	if s.Failed() {
		evidence, _ := os.ReadFile(filepath.Join(string(s.Evidence), "evidence"))
		s.Logf("--- evidence\n%s", evidence)
		for _, line := range []string{"get pods", "get lease -o yaml", "events --types=Warning"} {
			output, _ := s.try("", "kubectl", strings.Fields(line)...)
			s.Logf("--- %s\n%.5000s", line, output)
		}
		for _, pod := range s.pods() {
			output, _ := s.try("", "kubectl", "logs", "--all-containers", pod.Name)
			s.Logf("--- %s\n%.3000s", pod.Name, output)
		}
	}
	s.kubectl("delete", "namespace", s.namespace, "--wait=false")
}

func (s *site) try(input, program string, args ...string) (string, error) {
	cmd := exec.Command(program, append([]string{"--namespace=" + s.namespace}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	return string(bytes.TrimSpace(output)), err
}

func (s *site) feed(input string, args ...string) string {
	s.Helper()
	output, err := s.try(input, "kubectl", args...)
	if err != nil || strings.Contains(output, "would violate") {
		s.Fatalf("kubectl %q: %v\n%s", args, err, output)
	}
	return output
}

func (s *site) kubectl(args ...string) string {
	s.Helper()
	return s.feed("", args...)
}

// await asks seldom, since the node is busy and most conditions ask its server.
func (s *site) await(what string, condition func() bool) {
	s.Helper()
	for end := time.Now().Add(waitTimeout); !condition(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(end) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

// pods is empty while the server is away.
func (s *site) pods() []core.Pod {
	list, _ := client.CoreV1().Pods(s.namespace).List(context.Background(), meta.ListOptions{})
	return list.Items
}

func (s *site) podNames() []string {
	var names []string
	for _, pod := range s.pods() {
		if pod.DeletionTimestamp == nil {
			names = append(names, pod.Name)
		}
	}
	return names
}

func ready(pod core.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c core.PodCondition) bool { return c.Type == core.PodReady && c.Status == core.ConditionTrue })
}

func (s *site) awaitReady(count int) {
	s.Helper()
	s.await(fmt.Sprintf("%d pods are ready, and there is no other", count), func() bool {
		pods := s.pods()
		return len(pods) == count && !slices.ContainsFunc(pods, func(pod core.Pod) bool { return !ready(pod) || pod.DeletionTimestamp != nil })
	})
}

func (s *site) starts() []rig.Entry { return s.Entries(rig.Start) }

// awaitStart returns the nth job's, counting from 1.
func (s *site) awaitStart(n int) rig.Entry {
	s.Helper()
	s.await(fmt.Sprintf("job %d starts", n), func() bool { return len(s.starts()) >= n })
	return s.starts()[n-1]
}

// leader is the pod of the last job to start.
func (s *site) leader() string { return s.awaitStart(max(len(s.starts()), 1)).Name }

func (s *site) wantStarts(count int) {
	s.Helper()
	if starts := s.starts(); len(starts) != count {
		s.Fatalf("%d jobs have started, want %d: %+v", len(starts), count, starts)
	}
}

// killContainer sends SIGKILL to a container's PID 1, as running out of memory does.
func (s *site) killContainer(name string) {
	var id string
	s.await("the container's ID is known", func() bool {
		status := rig.Must(client.CoreV1().Pods(s.namespace).Get(s.Context(), name, meta.GetOptions{})).Status.ContainerStatuses[0]
		id = strings.TrimPrefix(status.ContainerID, "containerd://")
		return status.State.Running != nil
	})
	if output, err := exec.Command("ctr", "--namespace=k8s.io", "task", "kill", "--signal=SIGKILL", id).CombinedOutput(); err != nil {
		s.Fatalf("%v: %s", err, output)
	}
}

// measure logs the longest time in which no job ran, from now until the returned function is called.
// Those are the manual's figures; no test depends on them.
func (s *site) measure(event string) (stop func()) {
	done, longest := make(chan struct{}), make(chan time.Duration)
	go func() {
		var gap time.Duration
		for lastSeen := clock.Now(); ; {
			if now := clock.Now(); s.Running(s.name) {
				gap, lastSeen = max(gap, now.Sub(lastSeen)), now
			}
			select {
			case <-done:
				longest <- gap
				return
			case <-s.Context().Done():
				return
			case <-time.After(2 * time.Millisecond):
			}
		}
	}()
	return func() {
		time.Sleep(10 * time.Millisecond) // For one more look.
		close(done)
		s.Logf("no leader for %v: %s", (<-longest).Round(time.Millisecond), event)
	}
}
