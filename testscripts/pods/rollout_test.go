//go:build pods

package pods

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"leaderexec/lock/feature/rollout"
	"leaderexec/testscripts/rig"
)

func scheduler(t *testing.T, replicas int32, always ...change) workload {
	return workload{site: newSite(t, "scheduler"), manifest: "deployment", replicas: replicas, always: always}
}

var (
	good    = job("-for=1h")
	crashes = job("-for=1s -exit=1")
	quits   = job("-for=3s")
)

func (s *site) revisions() []rollout.Status {
	var status []struct{ Revisions []rollout.Status }
	output, _ := s.try("", "leaderexec", "status", s.name, "-o", "json")
	rig.Must(0, json.Unmarshal([]byte(output), &status))
	return status[0].Revisions
}

// awaitFailures waits until so many revisions have failed that often, and one of the given pods leads.
func (s *site) awaitFailures(revisions, times int, old []string) {
	s.Helper()
	s.await("the trials have failed, and the old release leads", func() bool {
		return slices.Contains(old, s.leader()) && s.Running(s.name) &&
			len(slices.DeleteFunc(s.revisions(), func(r rollout.Status) bool { return r.Failures < times })) == revisions
	})
	// A trial is followed by the old release, and never by a further trial.
	starts := s.starts()
	for i := slices.IndexFunc(starts, func(e rig.Entry) bool { return slices.Contains(old, e.Name) }) + 1; i < len(starts); i++ {
		if !slices.Contains(old, starts[i].Name) && !slices.Contains(old, starts[i-1].Name) {
			s.Fatalf("two trials in a row: %+v", starts)
		}
	}
}

func (s *site) wantPods(names []string) {
	s.Helper()
	for _, name := range names {
		if !slices.ContainsFunc(s.pods(), func(pod core.Pod) bool {
			return pod.Name == name && pod.DeletionTimestamp == nil && ready(pod) && pod.Status.ContainerStatuses[0].RestartCount == 0
		}) {
			s.Fatalf("the good pod %s has been disturbed", name)
		}
	}
}

func TestAGoodRolloutHandsOverOnceAndCanBeUndone(t *testing.T) {
	w := scheduler(t, 3, longLease).up()
	first := w.revisions()[0].ID
	stop := w.measure("a good rollout")
	w.apply(good)
	w.awaitRollout()
	stop()
	w.wantStarts(2)

	stop = w.measure("a rollback")
	w.kubectl("rollout", "undo", "deployment/scheduler")
	w.awaitRollout()
	stop()
	if revisions := w.revisions(); !strings.Contains(w.leader(), first) || revisions[0] != (rollout.Status{ID: first, State: rollout.Proven, Leading: true}) {
		t.Fatalf("%s leads, with %+v", w.leader(), revisions)
	}
}

func TestBadReleasesStallAndReplaceNoPod(t *testing.T) {
	w := scheduler(t, 3).up()
	old := w.podNames()
	stop := w.measure("a release that crashes")
	w.apply(crashes)
	w.awaitFailures(1, rollout.MaxTrials, old)
	stop()
	w.wantPods(old)
	w.wantStarts(1 + 2*rollout.MaxTrials)

	w.apply(quits) // On top of the stalled one.
	w.await("the second has failed too", func() bool { return len(w.revisions()) == 3 })
	w.awaitFailures(2, 1, old)
	w.wantPods(old)
	if output, err := w.try("", "kubectl", "rollout", "status", "deployment/scheduler", "--timeout=1s"); err == nil {
		t.Fatal(output)
	}
}

func TestOneReplica(t *testing.T) {
	w := scheduler(t, 1).up()
	old := w.podNames()
	stop := w.measure("a release that crashes, with one replica")
	w.apply(crashes)
	w.awaitFailures(1, 1, old)
	stop()
	w.wantPods(old)

	w.apply(good)
	if w.awaitRollout(); w.leader() != w.podNames()[0] || w.leader() == old[0] {
		t.Fatalf("%s leads", w.leader())
	}
}

func TestAStatefulSet(t *testing.T) {
	w := scheduler(t, 2, longLease)
	w.stateful = true
	w.up()
	w.apply(good)
	w.awaitRollout()
	w.wantStarts(2)

	// It has no surge, so a bad release takes the place of one pod, and of no more.
	w.apply(crashes)
	w.await("the trial has failed, and the old release leads", func() bool {
		return w.leader() == "scheduler-0" && w.Running(w.name) && slices.ContainsFunc(w.revisions(), func(r rollout.Status) bool { return r.Failures > 0 })
	})
	w.wantPods([]string{"scheduler-0"})
}

func TestAnUpgradeFromTheLastRelease(t *testing.T) {
	w := scheduler(t, 2).up(flag("--revision", "--rejoin"), flag("--ride-out"), func(pod *core.PodSpec, _ *core.Container) {
		pod.InitContainers[0].Image = "example/leaderexec:released"
	})
	old := w.podNames()
	w.apply(crashes)
	w.await("the trial has failed, and the last release leads", func() bool {
		return len(w.starts()) >= 3 && slices.Contains(old, w.leader()) && w.Running(w.name)
	})
	w.wantPods(old)

	stop := w.measure("an upgrade from the last release")
	w.apply(good)
	w.awaitRollout()
	stop()
	// Once the good release has the Lease, it keeps it.
	if starts := w.starts(); slices.Contains(w.podNames(), starts[len(starts)-2].Name) || !slices.Contains(w.podNames(), w.leader()) {
		t.Fatalf("%+v", starts)
	}
}
