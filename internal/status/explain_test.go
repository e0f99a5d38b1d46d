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
	unreadySince := func(ago time.Duration) string {
		since := now.Add(-ago).Unix()
		return fmt.Sprintf(`{"nonce":"a.1","since":%d,"deadline":%d,"cause":"HTTP status 503"}`, since, since+30)
	}
	leftService := func(reason lease.Reason, exit int, ago time.Duration) lease.Record {
		r := with(ended(reason, exit), "term", `{"nonce":"a.1","service":true,"closed":true,"released":true}`)
		lease.Vacate(&r, now.Add(-ago))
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
		"a pending retry": {
			with(freeLease("job"), "keys", fmt.Sprintf(
				`{"runs":[{"key":"v1","result":"failed","retries":3,"failures":1,"retryAt":%d}]}`, now.UnixMilli()+10_000)),
			"retry 1 of 3 is due at 2027-01-14T11:00:10Z (in 10s).", "forget",
		},
		"no retries left": {
			with(freeLease("job"), "keys", `{"runs":[{"key":"v1","result":"failed","retries":1,"failures":2}]}`),
			"has no retries left.\n" + `Once the cause is fixed, run "leaderexec forget job v1 -n prod"`, "is due",
		},
		"kept output": {
			with(ended(lease.Exited, 3), "output", fmt.Sprintf(`{"text":"a\tb\n\u001b[2J\n","holder":"a","at":%d}`, now.Unix()-60)),
			"ended with this output:\n  | a    b\n  | \\u001b[2J\n", "log on",
		},
		"a job that is not ready yet": {
			with(ridingOut(0), "unready", unreadySince(80*time.Second)),
			"Its job has failed the ready check for 80s: HTTP status 503.", "step-down",
		},
		"a job that stays unready": {
			with(ridingOut(0), "unready", unreadySince(100*time.Second)),
			"job is not ready: the job of host has failed its ready check since 2027-01-14T10:58:20Z: HTTP status 503.\n" +
				`See its log on host h. To let a standby try instead, run "leaderexec step-down job -n prod".`, "Nobody",
		},
		"a service that is down":       {leftService(lease.Exited, 3, 61*time.Second), "job has had no holder since", "has held"},
		"a service that just failed":   {leftService(lease.Unhealthy, 75, 59*time.Second), "Nobody", "has had no holder"},
		"a service that was shut down": {leftService(lease.Signalled, 143, time.Hour), "Nobody", "has had no holder"},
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
