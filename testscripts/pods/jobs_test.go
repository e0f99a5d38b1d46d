//go:build pods

package pods

import (
	"slices"
	"testing"
	"time"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/testscripts/rig"
)

func backup(t *testing.T, changes ...change) workload {
	w := workload{site: newSite(t, "backup"), manifest: "cronjob"}
	w.apply(changes...)
	return w
}

func (s *site) startJob(name string) { s.kubectl("create", "job", name, "--from=cronjob/backup") }

func (s *site) awaitJob(name string, want batch.JobConditionType) {
	s.Helper()
	var got batch.JobConditionType
	s.await("Job "+name+" has ended", func() bool {
		for _, c := range rig.Must(client.BatchV1().Jobs(s.namespace).Get(s.Context(), name, meta.GetOptions{})).Status.Conditions {
			if got = c.Type; c.Status == core.ConditionTrue && slices.Contains([]batch.JobConditionType{batch.JobComplete, batch.JobFailed}, got) {
				return true
			}
		}
		return false
	})
	if got != want {
		s.Fatalf("Job %s is %s, want %s", name, got, want)
	}
}

func TestAKilledRunIsRunAgain(t *testing.T) {
	w := backup(t, job("-for=15s"))
	w.startJob("nightly")
	first := w.leader()
	stop := w.measure("a CronJob's container killed")
	w.killContainer(first)
	w.awaitStart(2)
	stop()
	w.awaitJob("nightly", batch.JobComplete)
	if ends := w.Entries(rig.End); len(ends) != 1 || ends[0].Name == first {
		t.Fatalf("the runs that finished: %+v", ends)
	}
}

func TestARunIsSkippedWhileAnotherIsLive(t *testing.T) {
	w := backup(t)
	w.startJob("manual")
	w.awaitStart(1)
	w.startJob("nightly")
	w.awaitJob("nightly", batch.JobComplete)
	w.wantStarts(1)
}

func TestARunPastItsLimitIsNotRetried(t *testing.T) {
	w := backup(t, flag("--max-run", "--max-run=1s"))
	w.startJob("nightly")
	w.awaitJob("nightly", batch.JobFailed)
	w.wantStarts(1)
}

func TestAMigrationRunsOnce(t *testing.T) {
	w := workload{site: newSite(t, "shop"), manifest: "migration", replicas: 5}.up(job("-for=3s"))
	if len(w.Entries(rig.End)) != 1 {
		t.Fatal("the pods are ready, and the migration has not finished")
	}
}

func TestAScheduleNeedsNoZoneFiles(t *testing.T) {
	// Of the even minutes in Kathmandu, which is 5:45 ahead, none is even in UTC.
	w := workload{site: newSite(t, "backup"), manifest: "schedule", replicas: 2}
	w.apply(job("-for=1m"), flag("--schedule", "--schedule=*/2 * * * *"), flag("--timezone", "--timezone=asia/kathmandu"))
	w.awaitReady(2)
	w.kubectl("exec", w.podNames()[0], "--container=backup", "--", "sh", "-c", "test ! -e /usr/share/zoneinfo && test ! -e /etc/localtime")
	w.kubectl("delete", "pod", w.leader(), "--wait=false")
	w.awaitStart(2)
	ticks := w.Entries(rig.Tick)
	if tick := rig.Must(time.Parse(time.RFC3339, ticks[0].Detail)); tick.Minute()%2 != 1 || ticks[1].Detail != ticks[0].Detail || ticks[1].Name == ticks[0].Name {
		t.Fatalf("the runs: %+v", ticks)
	}
}
