//go:build pods

package pods

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"

	"leaderexec/testscripts/rig"
)

// cronLine runs a witness under the pod's name. Its Lease is cron-NAME.
func cronLine(name, spec, flags string) string {
	return fmt.Sprintf("# name: %s\n%s exec witness %s /evidence $HOSTNAME\n", name, spec, flags)
}

// A cronRun is one run of a crontab's job.
type cronRun struct{ pod, tick string }

func (s *site) runsOf(job string) []cronRun {
	var runs []cronRun
	starts := s.starts()
	for _, tick := range s.Entries(rig.Tick) {
		if slices.ContainsFunc(starts, func(e rig.Entry) bool { return e.Token == tick.Token && e.PID == tick.PID && e.Detail == "cron-"+job }) {
			runs = append(runs, cronRun{tick.Name, tick.Detail})
		}
	}
	return runs
}

func (s *site) awaitRuns(job string, count int) []cronRun {
	s.Helper()
	s.await(fmt.Sprintf("%s has had %d runs", job, count), func() bool { return len(s.runsOf(job)) >= count })
	return s.runsOf(job)
}

// awaitReload touches the pod, or the kubelet would take a minute or more to see the ConfigMap's change.
func (s *site) awaitReload(pod string, jobs int) {
	s.Helper()
	s.await(pod+" has the new crontab", func() bool {
		s.kubectl("annotate", "pod", pod, "--overwrite", fmt.Sprint("touched=", time.Now().Unix()))
		return strings.Contains(s.kubectl("logs", pod, "--container="+s.name), fmt.Sprintf(" jobs=%d ", jobs))
	})
}

func TestACrontabFromAConfigMap(t *testing.T) {
	w := workload{site: newSite(t, "cron"), manifest: "crontab", replicas: 2, always: []change{longLease}}
	w.crontab = cronLine("often", "@every 2s", "-for=500ms") + cronLine("rare", "0 0 29 2 *", "-for=0 -exit=7")
	w.apply()
	w.awaitReady(2)
	pods := w.podNames()
	w.awaitRuns("often", len(w.runsOf("often"))+3)

	// From inside a pod, which shows that the Role is enough for it.
	said := w.kubectl("exec", pods[0], "--container=cron", "--", "sh", "-c", "/opt/leaderexec/leaderexec trigger cron-rare 2>&1; echo status $?")
	if runs := w.runsOf("rare"); !strings.Contains(said, "\nstatus 7") || len(runs) != 1 {
		t.Fatalf("the trigger had the runs %v, and said: %s", runs, said)
	}

	w.crontab += cronLine("long", "@every 2s", "")
	w.apply()
	for _, pod := range pods {
		w.awaitReload(pod, 3)
	}
	runner := w.awaitRuns("long", 1)[0].pod
	if now := w.pods(); !slices.Equal(w.podNames(), pods) ||
		slices.ContainsFunc(now, func(pod core.Pod) bool { return pod.Status.ContainerStatuses[0].RestartCount > 0 }) {
		t.Fatalf("the pods %q were restarted", pods)
	}

	other := pods[1-slices.Index(pods, runner)]
	w.kubectl("delete", "pod", runner, "--wait=false")
	w.kubectl("scale", "deployment", w.name, "--replicas=1") // So that no new pod can stand in for the other.
	if runs := w.awaitRuns("long", 2); runs[1].pod != other {
		t.Fatalf("the runs are %v, want the second on %s", runs, other)
	}
	runs := w.awaitRuns("often", len(w.runsOf("often"))+2)
	for i := 1; i < len(runs); i++ {
		if runs[i].tick <= runs[i-1].tick {
			t.Fatalf("a tick ran twice, or out of order: %v", runs)
		}
	}
}
