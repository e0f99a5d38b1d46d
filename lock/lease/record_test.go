package lease_test

import (
	"slices"
	"testing"
	"time"

	"leaderexec/lock/lease"
)

var epoch = time.Unix(1_800_000_000, 0)

func heldRecord() lease.Record {
	now := lease.StampOf(epoch)
	spec := lease.Spec{Holder: "alice", Seconds: 20, Acquired: now, Renewed: now, Transitions: 3}
	r := lease.Record{Version: 1, Spec: spec, Annotations: lease.Annotations{}}
	lease.TermAnnotation.Write(r.Annotations, lease.NewTermInfo("A.1", spec, lease.About{}))
	return r
}

func release(r *lease.Record) {
	lease.CloseAndRelease(*r, lease.Outcome{}, epoch, func(lease.Closing, lease.Annotations) {})
}

func TestTenure(t *testing.T) {
	const fallback = 15 * time.Second
	for _, tt := range []struct {
		name   string
		change func(*lease.Record)
		want   time.Duration
	}{
		{"held", func(*lease.Record) {}, 20 * time.Second},
		{"released", func(r *lease.Record) { release(r); lease.Vacate(r, epoch) }, 0},
		{"a hold", func(r *lease.Record) { release(r); lease.MakeHold(r, time.Hour, epoch) }, 0},
		{"only marked as released", release, 20 * time.Second},
		{"holder removed by hand", func(r *lease.Record) { r.Spec.Holder = "" }, 20 * time.Second},
		{"spec removed by hand", func(r *lease.Record) { r.Spec = lease.Spec{} }, 20 * time.Second},
		{"shortened by hand", func(r *lease.Record) { r.Spec.Seconds = 1 }, 20 * time.Second},
		{"another elector's", func(r *lease.Record) { r.Spec = lease.Spec{Holder: "bob", Seconds: 5, Transitions: 4} }, 5 * time.Second},
		{"no stated duration", func(r *lease.Record) { r.Spec = lease.Spec{Holder: "bob", Transitions: 4} }, fallback},
	} {
		r := heldRecord()
		tt.change(&r)
		if got := r.Tenure(fallback); got != tt.want {
			t.Errorf("%s: the tenure is %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestOnlyTheFirstOutcomeIsRecorded(t *testing.T) {
	r := heldRecord()
	var recorded []lease.Reason
	record := func(c lease.Closing, _ lease.Annotations) { recorded = append(recorded, c.Outcome.Reason) }
	lease.Close(r, lease.Outcome{Reason: lease.Exited}, epoch, record)
	lease.CloseAndRelease(r, lease.Abandoned, epoch, record)
	term, _ := r.Term()
	if !slices.Equal(recorded, []lease.Reason{lease.Exited}) || !term.Closed || !term.Released {
		t.Errorf("recorded %v, and left %+v", recorded, term)
	}
}

func TestSplitSlotName(t *testing.T) {
	for name, want := range map[string]string{
		"job-0": "job", "a-b-63": "a-b", "job-64": "", "job-01": "", "job--1": "", "-1": "", "job": "", "job-": "",
	} {
		pool, _, possible := lease.SplitSlotName(name)
		if pool != want || possible != (want != "") {
			t.Errorf("%q: the pool is %q (%v), want %q", name, pool, possible, want)
		}
	}
}
