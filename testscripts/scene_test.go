package testscripts

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	typed "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/util/retry"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// patience bounds every wait. It is far beyond what anything needs, and so is
// no test of speed; but it is well short of the long Lease.
const patience = 60 * time.Second

// Lease durations. With the long one, whatever happens in a test is not an
// expiry. The short one expires soon, yet a busy machine can still keep it.
const (
	longLease  = "--lease-duration=300 --retry-period=0.5"
	shortLease = "--lease-duration=6"
)

// A scene is one test's namespace, candidates and evidence. Its Lease is "job".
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
	files          int
	// database is its own on the shared PostgreSQL server, once it has asked for one.
	database     string
	usesPostgres bool
	// mayOverlap is for the cases that the promise leaves out.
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

func (s *scene) end() {
	for _, c := range s.candidates {
		c.Signal(syscall.SIGKILL)
		c.Wait()
	}
	locks, _ := filepath.Glob(s.path("*.held"))
	for _, lock := range locks {
		if lease := strings.TrimSuffix(filepath.Base(lock), ".held"); !rig.Await(patience, func() bool { return !s.Running(lease) }) {
			s.Errorf("a process of the job on %s outlived its wrapper", lease)
		}
	}
	if s.usesPostgres {
		s.endReleasers()
	}
	if overlaps := s.Entries(rig.Overlap); len(overlaps) > 0 && !s.mayOverlap {
		s.Errorf("two jobs at once: %+v", overlaps)
	}
	if err := s.TokenFault(); err != nil {
		s.Error(err)
	}
	for _, c := range s.candidates {
		if s.Failed() {
			s.Logf("--- %s (status %d)\n%.4000s", c.name, c.Wait(), c.log())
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

func (s *scene) await(what string, condition func() bool) {
	s.Helper()
	if !rig.Await(patience, condition) {
		for _, c := range s.candidates {
			if !c.Exited() {
				waitsIn, _ := os.ReadFile(fmt.Sprintf("/proc/%d/wchan", c.PID()))
				s.Logf("%s is %s, in state %c, in %s", c.name, rig.Stat(c.PID()).Name, rig.Stat(c.PID()).State, waitsIn)
			}
		}
		s.Fatalf("gave up waiting until %s", what)
	}
}

func (s *scene) awaitFile(name, text string) {
	s.Helper()
	s.await(fmt.Sprintf("%s has %q", name, text), func() bool { return strings.Contains(s.read(name), text) })
}

// through returns the flag for a kubeconfig with other access.
func (s *scene) through(access cluster.Access) string {
	s.files++
	path := s.path(fmt.Sprint("kubeconfig", s.files))
	access.Namespace = s.namespace()
	s.check(s.cluster().WriteKubeconfig(path, access))
	return " --kubeconfig=" + path
}

func (s *scene) relay() (*cluster.Relay, string) {
	relay := must(cluster.NewRelay(s.cluster().Address()))
	s.Cleanup(relay.Close)
	return relay, s.through(cluster.Access{Address: relay.Address()})
}

func (s *scene) proxy() (*cluster.Proxy, string) {
	proxy := must(s.cluster().NewProxy())
	s.Cleanup(proxy.Close)
	return proxy, s.through(proxy.Access(s.namespace()))
}

// A candidate is a wrapper and its log.
type candidate struct {
	*rig.Process
	scene *scene
	name  string
}

func (s *scene) command(args ...string) *exec.Cmd {
	s.writeKubeconfig()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = s.dir, rig.CleanEnv(s.dir, "KUBECONFIG="+s.path("kubeconfig"), raceSettings())
	return cmd
}

func (s *scene) launch(name string, cmd *exec.Cmd) *candidate {
	if cmd.Stderr == nil {
		log := must(os.Create(s.path(name + ".log")))
		defer log.Close()
		cmd.Stdout, cmd.Stderr = log, log
	}
	process, err := rig.Launch(cmd)
	s.check(err)
	c := &candidate{Process: process, scene: s, name: name}
	s.candidates = append(s.candidates, c)
	return c
}

// words is the command line of a candidate whose job is a witness. flags and
// job are split at spaces; whole holds further flags that must not be.
func (s *scene) words(name, flags, job string, whole ...string) []string {
	args := slices.Concat([]string{"leaderexec", "--identity=" + name}, strings.Fields(flags), s.mode(), whole)
	if !strings.Contains(flags, "--lease=") {
		args = append(args, "--lease=job")
	}
	return slices.Concat(args, []string{"--", "witness"}, strings.Fields(job), []string{s.dir, name})
}

func (s *scene) start(name, flags, job string, whole ...string) *candidate {
	return s.launch(name, s.command(s.words(name, flags, job, whole...)...))
}

// leader starts a candidate and waits for its job.
func (s *scene) leader(name, flags, job string, whole ...string) *candidate {
	s.Helper()
	c := s.start(name, flags, job, whole...)
	c.awaitJob()
	return c
}

// standby starts a candidate and waits until it has seen the holder.
func (s *scene) standby(name, flags, job string, whole ...string) *candidate {
	s.Helper()
	c := s.start(name, flags, job, whole...)
	c.awaitLog(" is held by ")
	return c
}

// run runs a command to its end, and returns what it printed.
func (s *scene) run(want int, args ...string) string {
	s.Helper()
	s.files++
	c := s.launch(fmt.Sprint("run", s.files), s.command(args...))
	c.awaitExit(want)
	return c.log()
}

func (c *candidate) log() string { return c.scene.read(c.name + ".log") }

func (c *candidate) awaitLog(text string) {
	c.scene.Helper()
	c.scene.awaitFile(c.name+".log", text)
}

func (c *candidate) starts() []rig.Entry { return c.scene.Entries(rig.Start, c.name) }

func (c *candidate) awaitJob() rig.Entry {
	c.scene.Helper()
	return c.awaitTerm(1)
}

func (c *candidate) awaitTerm(n int) rig.Entry {
	c.scene.Helper()
	c.scene.await(fmt.Sprintf("%s starts job %d", c.name, n), func() bool { return len(c.starts()) >= n })
	return c.starts()[n-1]
}

// signals lists what the job has received, by number.
func (c *candidate) signals() []string {
	var numbers []string
	for _, entry := range c.scene.Entries(rig.Signal, c.name) {
		numbers = append(numbers, entry.Detail)
	}
	return numbers
}

func (c *candidate) awaitSignal(sig syscall.Signal) {
	c.scene.Helper()
	c.scene.await(fmt.Sprintf("%s's job gets %v", c.name, sig), func() bool { return slices.Contains(c.signals(), fmt.Sprint(int(sig))) })
}

func (c *candidate) awaitExit(want int) {
	c.scene.Helper()
	c.scene.await(c.name+" exits", c.Exited)
	if got := c.Wait(); got != want {
		c.scene.Fatalf("%s exited with %d, want %d", c.name, got, want)
	}
}

// stillLeads wants the first job to go on undisturbed through some more renewals, and no other to start.
func (c *candidate) stillLeads(renewals int) {
	s := c.scene
	s.Helper()
	s.awaitRenewals("job", renewals)
	if starts := s.Entries(rig.Start); c.Exited() || len(c.signals()) > 0 || len(c.starts()) != 1 || starts[len(starts)-1].Name != c.name {
		s.Fatalf("%s should lead undisturbed: signals %v, starts %+v", c.name, c.signals(), starts)
	}
}

func (c *candidate) neverStarted() {
	c.scene.Helper()
	if starts := c.starts(); len(starts) > 0 {
		c.scene.Fatalf("%s should not have started its job: %+v", c.name, starts)
	}
}

// lease returns an empty Lease for one that is missing.
func (s *scene) lease(name string) *coordination.Lease {
	lease, err := s.leases().Get(context.Background(), name, meta.GetOptions{})
	if !apierrors.IsNotFound(err) {
		s.check(err)
	}
	return lease
}

func (s *scene) holder(name string) string {
	if holder := s.lease(name).Spec.HolderIdentity; holder != nil {
		return *holder
	}
	return ""
}

func (s *scene) wantFree(names ...string) {
	s.Helper()
	for _, name := range names {
		if holder := s.lease(name).Spec.HolderIdentity; holder != nil {
			s.Fatalf("Lease %s should be free, but has holder %q", name, *holder)
		}
	}
}

// awaitRenewals is how tests let time pass: by the holder's own pace.
func (s *scene) awaitRenewals(name string, count int) {
	s.Helper()
	last := s.lease(name).Spec.RenewTime
	for range count {
		s.await("Lease "+name+" is renewed", func() bool {
			time.Sleep(40 * time.Millisecond)
			before := last
			last = s.lease(name).Spec.RenewTime
			return last != nil && !last.Equal(before)
		})
	}
}

func (s *scene) awaitNote(note, text string) {
	s.Helper()
	s.await("the "+note+" note has "+text, func() bool { return strings.Contains(s.lease("job").Annotations["leaderexec/"+note], text) })
}

// notes returns the text of all notes, on any store.
func (s *scene) notes(store string) string {
	if isPostgres(store) {
		notes, _ := sharedPostgres.get().SQL(s.database, "SELECT notes FROM leaderexec_leases WHERE name = 'job'") // There may be no table yet.
		return strings.ReplaceAll(notes, `\"`, `"`)
	}
	if dir, local := strings.CutPrefix(store, " --local="); local {
		data, _ := os.ReadFile(filepath.Join(dir, "job.lease"))
		return strings.ReplaceAll(string(data), `\"`, `"`)
	}
	return fmt.Sprint(s.lease("job").Annotations)
}

func (s *scene) edit(change func(*coordination.Lease)) {
	backoff := retry.DefaultRetry
	backoff.Steps = 100
	s.check(retry.RetryOnConflict(backoff, func() error {
		lease := s.lease("job")
		change(lease)
		_, err := s.leases().Update(context.Background(), lease, meta.UpdateOptions{})
		return err
	}))
}

// foreignLease creates a Lease as another elector would.
func (s *scene) foreignLease(name, holder string, seconds int32, renewed time.Time) {
	at := meta.NewMicroTime(renewed)
	must(s.leases().Create(context.Background(), &coordination.Lease{
		ObjectMeta: meta.ObjectMeta{Name: name},
		Spec:       coordination.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: &seconds, AcquireTime: &at, RenewTime: &at},
	}, meta.CreateOptions{}))
}

func (s *scene) wantIn(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

// wantError wants one line with all the parts, at the level that -q shows.
func (s *scene) wantError(log string, parts ...string) {
	s.Helper()
	for line := range strings.Lines(log) {
		if !slices.ContainsFunc(append(parts, " error: "), func(part string) bool { return !strings.Contains(line, part) }) {
			return
		}
	}
	s.Fatalf("want an error with %q in:\n%s", parts, log)
}

func (s *scene) wantNotIn(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			s.Fatalf("want no %q in:\n%s", part, text)
		}
	}
}

// eachCase runs a test for each named case, in scenes of their own.
func eachCase[T any](t *testing.T, cases map[string]T, test func(*scene, T)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { test(newScene(t), c) })
	}
}

// eachStore runs a test on the API server, on the local store and on PostgreSQL.
func eachStore(t *testing.T, test func(s *scene, store string)) {
	eachEarlierStore(t, test)
	t.Run("postgres", func(t *testing.T) {
		s := newScene(t)
		test(s, s.postgresStore())
	})
}

// eachEarlierStore has only those that releases before 0.3.0 know.
func eachEarlierStore(t *testing.T, test func(s *scene, store string)) {
	t.Parallel()
	t.Run("kube", func(t *testing.T) { test(newScene(t), "") })
	t.Run("local", func(t *testing.T) {
		s := newScene(t)
		test(s, s.localStore())
	})
}

// localStore is outside the scene's directory: a releaser may still be writing when that is removed.
func (s *scene) localStore() string {
	s.usesOtherStore = true
	return " --local=" + filepath.Join(tempRoot, fmt.Sprint("leases-", s.id))
}

const storeFlag = " --store="

func isPostgres(store string) bool { return strings.HasPrefix(store, storeFlag) }

func (s *scene) postgresStore() string {
	s.usesOtherStore = true
	s.usesPostgres = true
	s.database = must(sharedPostgres.get().NewDatabase())
	return storeFlag + sharedPostgres.get().URL(s.database)
}

// sql is run by the superuser, in the scene's database.
func (s *scene) sql(statements string) string {
	s.Helper()
	rows, err := sharedPostgres.get().SQL(s.database, statements)
	s.check(err)
	return rows
}
