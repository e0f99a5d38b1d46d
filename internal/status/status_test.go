package status

import (
	"strings"
	"testing"
	"time"

	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
)

func freeLease(name string) lease.Record {
	return lease.Record{Namespace: "prod", Name: name, Version: 1, Annotations: lease.Annotations{}}
}

// heldLease returns a Lease of 15 s that "host" acquired and last renewed at the given time.
func heldLease(name string, renewed time.Time) lease.Record {
	r := freeLease(name)
	r.Spec = lease.Spec{Holder: "host", Seconds: 15, Acquired: lease.StampOf(renewed), Renewed: lease.StampOf(renewed)}
	return r
}

func TestStates(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	pausedUntil := func(end time.Time) lease.Record {
		r := heldLease("job", now)
		pause.Pause{Since: now.Add(-time.Hour).UnixMilli(), Until: end.UnixMilli()}.Write(r.Annotations)
		return r
	}
	for _, tt := range []struct {
		name   string
		record lease.Record
		want   leaseState
	}{
		{"no holder", freeLease("job"), stateFree},
		{"renewed within its duration", heldLease("job", now.Add(-15*time.Second)), stateHeld},
		{"not renewed in time", heldLease("job", now.Add(-16*time.Second)), stateStale},
		{"paused", pausedUntil(now.Add(time.Minute)), statePaused},
		{"after a pause", pausedUntil(now.Add(-time.Minute)), stateHeld},
	} {
		if got := Describe(tt.record, now).State; got != tt.want {
			t.Errorf("%s: got %s, want %s", tt.name, got, tt.want)
		}
	}
}

func TestJSONSurvivesGarbageTimes(t *testing.T) {
	r := freeLease("job")
	r.Annotations["history"] = `{"terms":[{"holder":"a\u202eb","start":-5,"end":999999999999999}]}`
	got, err := JSON(DescribeAll([]lease.Record{r}, time.Now()))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"start": "1970-`, `"end": "6325-`, `"a\u202eb"`} {
		if !strings.Contains(got, want) {
			t.Errorf("want %s in\n%s", want, got)
		}
	}
}

func TestRowsAreAlignedAndEscaped(t *testing.T) {
	got := Rows([][]string{{"A", "B", "C"}, {"größe", "", "x\ny"}})
	want := "A       B   C\ngröße   -   x\\u000ay\n"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTable(t *testing.T) {
	pool := Lease{Name: "pool", Namespace: "prod", State: stateFree, holderState: stateFree, slots: 2}
	slot := Lease{Name: lease.SlotNames("pool", 2)[0], Namespace: "prod", State: stateHeld, holderState: stateHeld}
	foreignSlot := slot
	foreignSlot.Namespace = "test"
	busy := Lease{
		Name:  "job",
		State: statePaused,
		Keys:  []runStatus{{Key: "v1", Outcome: lease.Failed, Exit: 3, Tries: 2}},
		Queue: []waiterStatus{{Identity: "a"}, {Identity: "b"}},
	}
	wide := Columns{Wide: true}
	namespaced := Columns{Namespace: true}

	for _, tt := range []struct{ name, table, want, notWant string }{
		{"a held slot", Table([]Lease{pool, slot}, false, Columns{}), "pool shared", "NAMESPACE"},
		{"another namespace", Table([]Lease{pool, foreignSlot}, false, namespaced), "prod pool free", "shared"},
		{"a listing", Table([]Lease{busy}, false, wide), "WAITERS", "OUTCOME"},
		{"one Lease", Table([]Lease{busy}, true, Columns{}), "v1 failed 3 2", "PLACE"},
		{"its queue", Table([]Lease{busy}, true, wide), "the Lease is paused 2 b - - - it is behind a", "REVISION"},
	} {
		got := strings.Join(strings.Fields(tt.table), " ")
		if !strings.Contains(got, tt.want) || strings.Contains(got, tt.notWant) {
			t.Errorf("%s: want %q and no %q in\n%s", tt.name, tt.want, tt.notWant, tt.table)
		}
	}
}

func TestSucceededWithin(t *testing.T) {
	now := time.Now()
	for _, tt := range []struct {
		lastSuccess time.Time
		want        string
	}{
		{time.Time{}, "job has never succeeded"},
		{now.Add(-time.Minute), ""},
		{now.Add(-5 * time.Hour), "job last succeeded 5h ago, not within 1h0m0s"},
		{now.Add(5 * time.Hour), "check the clocks"},
	} {
		got := ""
		if err := (Lease{Name: "job", LastSuccess: tt.lastSuccess}).SucceededWithin(time.Hour); err != nil {
			got = err.Error()
		}
		if !matches(got, tt.want) {
			t.Errorf("got %q, want %q", got, tt.want)
		}
	}
}

func TestFeedReportsOnlyChanges(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	held := heldLease("job", now)
	renewed := held
	renewed.Version = 2
	renewed.Spec.Renewed = lease.StampOf(now.Add(time.Second))
	older := freeLease("job")

	feed := &Feed{JSON: true}
	expect := func(step, got, want string) {
		t.Helper()
		if !matches(got, want) {
			t.Errorf("%s: got %q, want %q", step, got, want)
		}
	}
	expect("first sight", feed.Report(now, held), `"state":"held"`)
	expect("renewal", feed.Report(now, renewed), "")
	expect("older version from a cache", feed.Report(now, older), "")
	expect("before expiry", feed.ReportExpired(now.Add(10*time.Second)), "")
	expect("after expiry", feed.ReportExpired(now.Add(time.Minute)), `"state":"stale"`)
	expect("restored store", feed.Replace(now, []lease.Record{older}), `"state":"free"`)
	expect("no longer listed", feed.Replace(now, nil), `"state":"deleted"`)
	expect("deleted again", feed.Report(now, lease.Record{Namespace: "prod", Name: "job"}), "")
}

func TestFeedKeepsItsColumns(t *testing.T) {
	feed := new(Feed)
	first := feed.Report(time.Now(), freeLease("a-long-name"))
	second := feed.Report(time.Now(), freeLease("b"))
	if !strings.HasPrefix(first, "NAME ") || !strings.HasPrefix(second, "b             free") {
		t.Errorf("got\n%s%s", first, second)
	}
}
