//go:build pods

package pods

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	policy "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/internal/clock"
	"leaderexec/lock/feature/rollout"
	"leaderexec/testscripts/rig"
)

func TestAKilledContainerIsSucceededWithoutAnExpiry(t *testing.T) {
	t.Parallel()
	for _, replicas := range []int32{1, 3} {
		t.Run(fmt.Sprint(replicas), func(t *testing.T) {
			w := scheduler(t, replicas, longLease).up(job("-daemon"))
			w.await("the revision is proven", func() bool { return w.revisions()[0].State == rollout.Proven })
			stop := w.measure(fmt.Sprintf("the leader's container killed, of %d", replicas))
			w.killContainer(w.leader())
			w.awaitStart(2)
			stop()
		})
	}
}

func TestAnEviction(t *testing.T) {
	w := scheduler(t, 3, longLease).up()
	evict := func(pod string) error {
		return client.PolicyV1().Evictions(w.namespace).Evict(t.Context(), &policy.Eviction{ObjectMeta: meta.ObjectMeta{Name: pod, Namespace: w.namespace}})
	}
	w.await("the budget allows one", func() bool {
		return rig.Must(client.PolicyV1().PodDisruptionBudgets(w.namespace).Get(t.Context(), "leaderexec-"+w.name, meta.GetOptions{})).Status.DisruptionsAllowed == 1
	})
	leader, stop := w.leader(), w.measure("the leader evicted")
	standbys := slices.DeleteFunc(w.podNames(), func(name string) bool { return name == leader })
	rig.Must(0, evict(leader))
	if err := evict(standbys[0]); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("a second eviction at once gave %v", err)
	}
	w.awaitStart(2)
	stop()
	w.awaitReady(3)
	w.wantStarts(2)
}

// The pod's token dies with it, so this Lease may have to expire.
func TestAForcedDeletion(t *testing.T) {
	w := scheduler(t, 2).up()
	stop := w.measure("delete --force")
	w.kubectl("delete", "pod", w.leader(), "--force", "--grace-period=0")
	w.awaitStart(2)
	stop()
}

// After the second kill the kubelet delays the restart, so the fix replaces a pod that has not released.
// A fixed --ride-out 5m would outlast waitTimeout.
func TestAReplicaThatIsKilledTwiceIsReplacedQuickly(t *testing.T) {
	w := scheduler(t, 1)
	w.recreates = true
	w.up()
	pod := w.leader()
	w.killContainer(pod)
	second := w.awaitStart(2)
	w.awaitRestarts(pod, 1)
	w.killContainer(pod)
	killed := clock.Now()
	w.apply(good)
	w.await("the fix runs", func() bool { return w.leader() != pod })
	starts := w.starts()
	t.Logf("no leader for %v: one replica killed twice, the second time after %v, and then replaced",
		starts[len(starts)-1].At.Sub(killed).Round(time.Millisecond), killed.Sub(second.At).Round(time.Millisecond))
}

func (s *site) awaitRestarts(name string, count int32) {
	s.await("the container has restarted", func() bool {
		pod := rig.Must(client.CoreV1().Pods(s.namespace).Get(s.Context(), name, meta.GetOptions{}))
		return pod.Status.ContainerStatuses[0].RestartCount >= count
	})
}

// "kubectl delete -f" removes the permissions before the leader has stopped, so it cannot release.
func TestPodsBehindADeadHolderNameTheCommandThatEndsTheWait(t *testing.T) {
	w := scheduler(t, 2, fullyGrown, variable("LEADEREXEC_RETRY_PERIOD", "0.5")).up()
	dead := w.leader()
	w.kubectl("delete", "rolebinding", "--all")
	w.awaitLog(dead, "riding out an outage")
	holder := w.kubectl("get", "lease", w.name, "-o", "jsonpath={.spec.holderIdentity}")
	w.kubectl("delete", "deployment", w.name)
	w.awaitReady(0)

	w.apply()
	w.await("there are new pods", func() bool { return len(w.podNames()) == 2 })
	for _, pod := range w.podNames() {
		w.awaitLog(pod, "step-down "+w.name, "--force "+holder)
	}
	w.await("no pod is ready", func() bool { return !slices.ContainsFunc(w.pods(), ready) })
	w.wantStarts(1)

	w.mustOutput("", "leaderexec", "step-down", w.name, "--force", holder)
	w.awaitStart(2)
	w.awaitReady(2)
}

func (s *site) awaitLog(pod string, parts ...string) {
	s.Helper()
	s.await(fmt.Sprintf("the log of %s has %q", pod, parts), func() bool {
		log, _ := s.try("", "kubectl", "logs", pod)
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(log, part) })
	})
}
