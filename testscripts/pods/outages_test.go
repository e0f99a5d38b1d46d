//go:build pods

package pods

import (
	stdflag "flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/testscripts/rig"
)

// These run alone, as they would disturb the others.

var outageLength = stdflag.Duration("outage", 20*time.Second, "how long each part of the control plane is away")

// daemonPID is in this node's own PID namespace. The node starts a daemon again a second after its end.
func daemonPID(name string) int {
	text, _ := os.ReadFile(filepath.Join(node, "state", name+".pid"))
	pid, _ := strconv.Atoi(string(text))
	return pid
}

// interruptDaemon stops a daemon, or kills it and stops the next one before that can serve.
func interruptDaemon(name string, kill bool) (resume func()) {
	pid := daemonPID(name)
	if old := pid; kill {
		rig.Must(0, rig.Must(os.FindProcess(old)).Signal(syscall.SIGKILL))
		rig.Await(waitTimeout, func() bool { pid = daemonPID(name); return pid != old && pid != 0 })
	}
	process := rig.Must(os.FindProcess(pid))
	rig.Must(0, process.Signal(syscall.SIGSTOP))
	return func() { rig.Must(0, process.Signal(syscall.SIGCONT)) }
}

// renewal is empty while the server is away.
func (s *site) renewal() string {
	stored, err := client.CoordinationV1().Leases(s.namespace).Get(s.Context(), s.name, meta.GetOptions{})
	if err != nil || stored.Spec.RenewTime == nil {
		return ""
	}
	return stored.Spec.RenewTime.String()
}

func (s *site) awaitRenewals(count int) {
	for range count {
		last := s.renewal()
		s.await("the Lease is renewed", func() bool { now := s.renewal(); return now != "" && now != last })
	}
}

func (s *site) awaitPeers(count int) {
	s.Helper()
	s.await(fmt.Sprint(count, " standbys are peers"), func() bool {
		note, _ := s.try("", "kubectl", "get", "lease", s.name, "-o", "jsonpath={.metadata.annotations.leaderexec/peers}")
		return len(lease.PeersAnnotation.Read(lease.Annotations{lease.PeersAnnotation.Name: note}).Admitted) == count
	})
}

func TestOutagesOfTheControlPlane(t *testing.T) {
	deployment := func(replicas int32, always ...change) workload {
		w := workload{site: newSerialSite(t, "scheduler"), manifest: "deployment", replicas: replicas, always: always}
		w.apply()
		return w
	}
	riders, plain := []workload{deployment(1), deployment(3)}, deployment(2, flag("--ride-out"))
	wrapped := release{newSerialSite(t, chartName)}
	wrapped.deploy("", "--replicas=2", "--assume-wrapped")
	riders = append(riders, workload{site: wrapped.site, replicas: 2})
	unwrapped := release{newSerialSite(t, chartName)}
	unwrapped.feed(unwrapped.render(""), "apply", "-f", "-")
	for _, w := range append(riders, plain) {
		w.awaitReady(int(w.replicas))
	}
	customer, control := wrapped.startCustomer(), unwrapped.startCustomer()
	// The longest comes last, since a job survives an outage only as long as it has been running.
	for _, outage := range []struct {
		daemon, fate string
		length       time.Duration
	}{
		{"etcd", "stopped", *outageLength},
		{"kube-apiserver", "killed", *outageLength},
		{"etcd", "killed", *outageLength},
		{"kube-apiserver", "stopped", max(*outageLength, time.Minute)},
	} {
		event := outage.daemon + " " + outage.fate
		for _, w := range riders {
			w.awaitAge(outage.length)
		}
		riders[1].awaitPeers(2)
		wrapped.awaitPeers(1)
		resume := interruptDaemon(outage.daemon, outage.fate == "killed")
		time.Sleep(outage.length)
		starts := len(plain.starts())
		resume()
		plain.await("the server answers", func() bool { return plain.renewal() != "" })
		back := clock.Now()
		t.Logf("without --ride-out, %v from the first answer to a job: %s for %v",
			max(plain.awaitStart(starts+1).At.Sub(back), 0).Round(time.Millisecond), event, outage.length)
		customer.after(event)
		control.after(event + ", for the unwrapped chart")
		for _, w := range riders {
			w.awaitRenewals(2)
			if w.wantStarts(1); len(w.Entries(rig.Signal)) > 0 || !w.Running(w.name) {
				t.Fatalf("with %s, the job of %d replicas was disturbed", event, w.replicas)
			}
		}
	}
}

// awaitAge waits until the first job has run for so long.
func (s *site) awaitAge(age time.Duration) {
	time.Sleep(s.awaitStart(1).At.Add(age).Sub(clock.Now()))
}

// The stated duration outlasts waitTimeout, so only a peer can take over.
func TestAPeerTakesOverFromAPod(t *testing.T) {
	w := workload{site: newSerialSite(t, "scheduler"), manifest: "deployment", replicas: 3, always: []change{fullyGrown}}.up()
	leaderIP := func() string {
		return rig.Must(client.CoreV1().Pods(w.namespace).Get(t.Context(), w.leader(), meta.GetOptions{})).Status.PodIP
	}
	// The rules are in this node's own network. They see a packet before any Service's address is translated.
	drop := func(rule ...string) (undo func()) {
		change := func(verb string) {
			if output, err := exec.Command("iptables", append([]string{"-t", "raw", verb, "PREROUTING", "-j", "DROP"}, rule...)...).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
		}
		change("-A")
		return func() { change("-D") }
	}
	for event, rule := range map[string][]string{"the leader cut from the server": {"-d", "10.96.0.1"}, "the leader cut from everything": nil} {
		w.awaitPeers(2)
		starts := len(w.starts())
		undo := drop(append([]string{"-s", leaderIP()}, rule...)...)
		struck := clock.Now()
		t.Logf("with --lease-duration 4, %v to the successor: %s", w.awaitStart(starts+1).At.Sub(struck).Round(time.Millisecond), event)
		undo()
	}
}
