package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
)

func TestExplain(t *testing.T) {
	now := time.Date(2027, 1, 14, 11, 0, 0, 0, time.UTC)
	with := func(r lease.Record, name lease.AnnotationName, text string) lease.Record {
		r.Annotations[name] = text
		return r
	}
	ended := func(reason lease.Reason, exit int) lease.Record {
		return with(freeLease("job"), "history", fmt.Sprintf(
			`{"terms":[{"holder":"a","host":"h","start":%d,"end":%d,"reason":%q,"exit":%d}]}`,
			now.Unix()-65, now.Unix()-60, reason, exit))
	}
	ridingOut := func(renewedAgo time.Duration) lease.Record {
		r := heldLease("job", now.Add(-renewedAgo))
		r.Spec.Seconds = 342
		term := lease.NewTermInfo("a.1", r.Spec, lease.About{Host: "h"})
		term.Short = 15
		lease.TermAnnotation.Write(r.Annotations, term)
		return r
	}
	paused := freeLease("job")
	pause.Pause{Since: now.UnixMilli(), About: lease.About{Message: "\x1b[2J"}}.Write(paused.Annotations)
	onTrial := with(ridingOut(0), "revisions", `{"running":{"id":"v2","nonce":"a.1","trial":true,"checks":"never"}}`)
	failedRevision := with(freeLease("job"), "revisions", `{"failed":[{"id":"v 2","failures":3}]}`)

	for name, tt := range map[string]struct {
		record        lease.Record
		want, notWant string
	}{
		"a success": {ended(lease.Exited, 0), "lasted 5s and ended 60s ago: the command exited with status 0.", "log"},
		"a failure": {ended(lease.Exited, 3), "see leaderexec's log on host h.", "Check"},
		"a death":   {ended(lease.Died, 75), "Check whether host h was lost", "75"},
		"a short silence": {
			heldLease("job", now.Add(-time.Minute)), "has not been taken over", "--force",
		},
		"a long silence": {
			ridingOut(time.Minute),
			"may still be running on host h until 2027-01-14T11:04:43Z at the latest. Confirm that it is dead, " +
				`and only then end the wait: "leaderexec step-down job --force host -n prod"`,
			"has expired",
		},
		"a pause": {paused, `run "leaderexec unpause job -n prod"`, "\x1b"},
		"a trial": {onTrial, "a trial of revision v2, whose job is not passing its checks", "Nobody"},
		"a failed revision": {
			with(failedRevision, "aside", `{"standbys":[{"who":"b","why":"it has failed"}]}`),
			`run "leaderexec forget job 'v 2' -n prod".`, "is next",
		},
		"a failover": {
			with(freeLease("job"), "failover", fmt.Sprintf(`{"until":%d}`, now.Unix()+180)),
			"nothing starts before 2027-01-14T11:03:00Z (in 3m)", "leaderexec",
		},
		"a queue": {
			with(heldLease("job", now), "queue", `{"waiters":[{"id":"1","who":"b"},{"id":"2","who":"c"}]}`),
			"host has held the Lease for 0s.\nb is next in the queue, with 1 more behind it.", "Nobody",
		},
	} {
		got := Explain([]Lease{Describe(tt.record, now)}, "-n prod", now)
		if !strings.Contains(got, tt.want) || strings.Contains(got, tt.notWant) {
			t.Errorf("%s: want %q and no %q in%s", name, tt.want, tt.notWant, got)
		}
	}
}

func TestTheLastTermMayBeThatOfASlot(t *testing.T) {
	now := time.Now()
	pool, slot := freeLease("job"), freeLease("job-0")
	pool.Annotations["history"] = `{"terms":[{"holder":"a","end":100,"reason":"exited"}]}`
	slot.Annotations["history"] = `{"terms":[{"holder":"b","end":200,"reason":"exited","exit":3}]}`
	got := Explain(DescribeAll([]lease.Record{pool, slot}, now), "", now)
	if !strings.Contains(got, "of b") || !strings.Contains(got, "status 3") {
		t.Errorf("got %s", got)
	}
}

func TestProblemsAreListedWithTheirNamespace(t *testing.T) {
	now := time.Now()
	leases := DescribeAll([]lease.Record{freeLease("fine"), heldLease("dead", now.Add(-time.Hour))}, now)
	got := Problems(leases, Columns{Namespace: true})
	if !strings.HasPrefix(got, "\nprod/dead is stale") || strings.Count(got, "\n") != 2 {
		t.Errorf("got %q", got)
	}
	if got := Problems(leases[:1], Columns{}); got != "" {
		t.Errorf("got %q for a healthy Lease", got)
	}
}
