//go:build pods

package pods

import (
	"io"
	"slices"
	"testing"

	"leaderexec/testscripts/rig"
)

// awaitServedByLeader waits until the Service reaches the job that was activated last.
func (s *site) awaitServedByLeader() {
	s.Helper()
	address := s.serviceAddress()
	s.awaitLabelled(s.leader())
	s.await("the Service reaches the leader", func() bool {
		response, err := browser.Get("http://" + address)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body) == "leading "+s.leader()
	})
}

func TestWarmPods(t *testing.T) {
	const slow = "-for=1h -listen=:8080 -load="
	w := workload{site: newSite(t, "search"), manifest: "warm", replicas: 2, always: []change{longLease}}.up(job(slow + "3s"))
	w.awaitServedByLeader()
	loaded := w.Entries(rig.Loaded)

	stop := w.measure("a warm leader deleted")
	w.kubectl("delete", "pod", w.leader(), "--wait=false")
	next := w.awaitStart(2)
	stop()
	if !slices.ContainsFunc(loaded, func(e rig.Entry) bool { return e.Name == next.Name && e.PID == next.PID }) {
		t.Fatalf("%+v leads, and was not among the loaded: %+v", next, loaded)
	}
	w.awaitServedByLeader()
	w.awaitReady(2)

	stop = w.measure("a warm rollout")
	w.apply(job(slow + "4s"))
	w.awaitRollout()
	stop()
	w.wantStarts(3)
	w.awaitServedByLeader()

	// A release that crashes as it loads never asks for the Lease.
	old := w.podNames()
	w.apply(job(slow + "1s -listen=nonsense"))
	w.await("the bad release has been restarted", func() bool {
		for _, pod := range w.pods() {
			if statuses := pod.Status.ContainerStatuses; !slices.Contains(old, pod.Name) && len(statuses) > 0 && statuses[0].RestartCount > 0 {
				return true
			}
		}
		return false
	})
	w.wantPods(old)
	w.wantStarts(3)
}
