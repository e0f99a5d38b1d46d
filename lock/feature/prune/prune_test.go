package prune

import (
	"strings"
	"testing"
	"time"

	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
)

var now = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

// held returns a Lease that was last renewed the given time ago.
func held(name string, age time.Duration) lease.Record {
	stamp := lease.StampOf(now.Add(-age))
	spec := lease.Spec{Holder: "a", Seconds: 15, Acquired: stamp, Renewed: stamp}
	r := lease.Record{Name: name, Version: 1, Spec: spec, Annotations: lease.Annotations{}}
	lease.TermAnnotation.Write(r.Annotations, lease.NewTermInfo("A.1", spec, lease.About{}))
	return r
}

// free returns a Lease that was released an hour ago, with the given changes.
func free(name string, changes ...lease.Amendment) lease.Record {
	r := held(name, time.Hour)
	lease.CloseAndRelease(r, lease.Outcome{}, now, func(lease.Closing, lease.Annotations) {})
	lease.Vacate(&r, now.Add(-time.Hour))
	for _, change := range changes {
		change(r.Annotations)
	}
	return r
}

func TestObstacle(t *testing.T) {
	takenOver := free("job")
	takenOver.Spec.Transitions++
	pool := free("job", lease.DeclareSlots(2))
	busyPool := []lease.Record{pool, held("job-1", 0)}
	addWaiter := func(annotations lease.Annotations) { annotations["queue"] = `{"waiters":[{"id":"B"}]}` }
	for _, tt := range []struct {
		name   string
		record lease.Record
		others []lease.Record
		want   string
	}{
		{name: "free", record: free("job")},
		{name: "no annotations", record: lease.Record{Version: 1}, want: "is another elector's"},
		{name: "taken over", record: takenOver, want: "is another elector's"},
		{name: "held", record: held("job", 0), want: "is held by a"},
		{name: "a dead holder", record: held("job", time.Hour), want: "was not released"},
		{name: "paused", record: free("job", pause.Pause{Since: 1}.Write), want: "is paused"},
		{name: "a waiter", record: free("job", addWaiter), want: "has waiters"},
		{name: "a pool", record: pool, want: "has had slots"},
		{name: "an idle pool's slot", record: free("job-0"), others: []lease.Record{pool}},
		{name: "a busy pool's slot", record: free("job-0"), others: busyPool, want: "is a slot"},
	} {
		got := NewSweep(append(tt.others, tt.record), now).Obstacle(tt.record)
		if !strings.HasPrefix(got, tt.want) || (got == "") != (tt.want == "") {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestWhichAnnotationsPreventReruns(t *testing.T) {
	for _, tt := range []struct {
		annotations lease.Annotations
		want        bool
	}{
		{lease.Annotations{"history": `{"succeededAt":1}`}, false},
		{lease.Annotations{"keys": `{"runs":[]}`}, false},
		{lease.Annotations{"keys": `{"earlier":"12345678"}`}, true},
		{lease.Annotations{"periods": `{"runs":[{"key":"k"}]}`}, true},
		{lease.Annotations{"schedule": `{"text":"1h"}`}, true},
		{lease.Annotations{"sequence": `{"highest":7}`}, true},
	} {
		if got := PreventsReruns(lease.Record{Annotations: tt.annotations}); got != tt.want {
			t.Errorf("%v: got %t", tt.annotations, got)
		}
	}
}

func TestLastUsedIncludesAPause(t *testing.T) {
	if got := LastUsed(free("job")); !got.Equal(now.Add(-time.Hour)) {
		t.Errorf("without a pause: %v", got)
	}
	if got := LastUsed(free("job", pause.Pause{Since: 1, Until: now.UnixMilli()}.Write)); !got.Equal(now) {
		t.Errorf("with a pause: %v", got)
	}
}
