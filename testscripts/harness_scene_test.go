package testscripts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	typed "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// The scene: one test's directory, candidates and evidence.

// waitTimeout bounds every wait. It is far more than anything needs, so it does not test speed.
// It is also well below the duration of longLease.
const waitTimeout = 60 * time.Second

// Lease durations. The long one never expires during a test, so a takeover proves a release.
// The short one expires soon, but a holder on a busy machine can still renew it in time.
const (
	longLease  = "--lease-duration=300 --retry-period=0.5"
	shortLease = "--lease-duration=6"
)

// A scene is one test's directory, namespace and candidates. Its Lease is named "job".
// Most candidates run ./cmd/witness as their job, which records its start, signals and end as evidence.
// Every scene fails on an overlap, a token that does not grow, or a process left behind.
type scene struct {
	*testing.T
	rig.Evidence
	id  int64
	dir string
	// ownCluster replaces the shared API server, in a test that restarts it.
	ownCluster *cluster.Cluster
	// namespace creates the scene's namespace and kubeconfig on first use, and returns its name.
	namespace func() string
	// usesOtherStore is set once the test has chosen local files or PostgreSQL. Its commands then
	// start no API server.
	usesOtherStore bool
	candidates     []*candidate
	// files counts the logs and kubeconfigs, to give each a new name.
	files int
	// database is the scene's own database on the shared PostgreSQL server, if it has one.
	database     string
	usesPostgres bool
	// mayOverlap is for the cases that the guarantee does not cover.
	mayOverlap bool
}

var sceneCount atomic.Int64

// newScene returns a scene for a test that runs in parallel with others.
func newScene(t *testing.T) *scene {
	t.Parallel()
	return newSerialScene(t)
}

// newSerialScene returns a scene for a test that needs the processor to itself.
func newSerialScene(t *testing.T) *scene {
	raceBinary.get()
	witnessBinary.get()
	dir := t.TempDir()
	s := &scene{T: t, Evidence: rig.Evidence(dir), id: sceneCount.Add(1), dir: dir}
	s.namespace = sync.OnceValue(s.createNamespace)
	t.Cleanup(s.end)
	return s
}

func (s *scene) createNamespace() string {
	namespace := must(s.cluster().NewNamespace())
	must(0, s.cluster().WriteKubeconfig(s.path("kubeconfig"), cluster.Access{Namespace: namespace}))
	return namespace
}

// writeKubeconfig makes sure that the scene has its kubeconfig, unless it uses another store.
func (s *scene) writeKubeconfig() {
	if !s.usesOtherStore {
		s.namespace()
	}
}

func (s *scene) cluster() *cluster.Cluster {
	if s.ownCluster != nil {
		return s.ownCluster
	}
	return sharedCluster.get()
}

func (s *scene) leases() typed.LeaseInterface {
	return s.cluster().Client.CoordinationV1().Leases(s.namespace())
}

// end kills what is left of the candidates, and makes the checks that apply to every scene.
func (s *scene) end() {
	for _, c := range s.candidates {
		c.Signal(syscall.SIGKILL)
		c.Wait()
	}
	s.wantJobsGone()
	if s.usesPostgres {
		s.killReleasers()
	}
	if overlaps := s.Entries(rig.Overlap); len(overlaps) > 0 && !s.mayOverlap {
		s.Errorf("two jobs at once: %+v", overlaps)
	}
	if err := s.TokenFault(); err != nil {
		s.Error(err)
	}
	if s.Failed() {
		for _, c := range s.candidates {
			s.Logf("--- %s (status %d)\n%.4000s", c.name, c.Wait(), c.log())
		}
	}
}

// wantJobsGone waits until no process holds the file lock that each witness takes for its Lease.
func (s *scene) wantJobsGone() {
	locks, _ := filepath.Glob(s.path("*.held"))
	for _, lock := range locks {
		lease := strings.TrimSuffix(filepath.Base(lock), ".held")
		if !rig.Await(waitTimeout, func() bool { return !s.Running(lease) }) {
			s.Errorf("a process of the job on %s outlived its wrapper", lease)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) path(name string) string { return filepath.Join(s.dir, name) }

func (s *scene) read(name string) string {
	data, _ := os.ReadFile(s.path(name))
	return string(data)
}

func (s *scene) exists(name string) bool {
	_, err := os.Stat(s.path(name))
	return err == nil
}

func (s *scene) write(name, text string) { s.check(os.WriteFile(s.path(name), []byte(text), 0o755)) }

// await polls until the condition holds. On a timeout, it logs where each candidate is blocked.
func (s *scene) await(what string, condition func() bool) {
	s.Helper()
	if rig.Await(waitTimeout, condition) {
		return
	}
	for _, c := range s.candidates {
		if !c.Exited() {
			process := rig.Stat(c.PID())
			waitsIn, _ := os.ReadFile(fmt.Sprintf("/proc/%d/wchan", c.PID()))
			s.Logf("%s is %s, in state %c, in %s", c.name, process.Name, process.State, waitsIn)
		}
	}
	s.Fatalf("gave up waiting until %s", what)
}

func (s *scene) awaitFile(name, text string) {
	s.Helper()
	s.await(fmt.Sprintf("%s has %q", name, text), func() bool { return strings.Contains(s.read(name), text) })
}

// eachCase runs a test for each named case, in scenes of their own.
func eachCase[T any](t *testing.T, cases map[string]T, test func(*scene, T)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { test(newScene(t), c) })
	}
}
