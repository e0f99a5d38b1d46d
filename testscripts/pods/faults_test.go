//go:build pods

package pods

import (
	"fmt"
	"slices"
	"testing"

	policy "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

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
