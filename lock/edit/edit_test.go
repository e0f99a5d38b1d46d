package edit_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

var errAway = errors.New("the server is away")

// A link is a store with one Lease, and a clock that moves only when the Editor sleeps.
type link struct {
	stored  lease.Record
	elapsed time.Duration
	// faults replace the results of the next requests. A write is stored in spite of errAway.
	faults []error
	writes int
}

func (l *link) Now() lease.Now {
	return lease.Now{Mono: clock.Instant(time.Hour + l.elapsed), Wall: time.Unix(1_800_000_000, 0).Add(l.elapsed)}
}

func (l *link) Sleep(_ context.Context, d time.Duration) { l.elapsed += d }

func (l *link) Send(_ context.Context, req election.Request) (lease.Record, error) {
	var fault error
	if len(l.faults) > 0 {
		fault = l.faults[0]
		l.faults = l.faults[1:]
	}
	if req.Op == election.Write && (fault == nil || errors.Is(fault, errAway)) {
		l.stored = req.Record
		l.stored.Version++
		l.writes++
	}
	return l.stored, fault
}

func (l *link) make(change edit.Edit) error {
	editor := edit.Editor{Link: l, Timing: lease.TimingFor(lease.DefaultDuration), Features: election.Base{}}
	_, err := editor.Make(context.Background(), "job", change)
	return err
}

func mark(v election.View) edit.Step {
	if v.Record.Annotations["mark"] != "" {
		return edit.Finish(nil)
	}
	return edit.Step{Creates: true, Amend: func(annotations lease.Annotations) { annotations["mark"] = "yes" }}
}

func TestMake(t *testing.T) {
	denied := lease.IncurableError{Err: lease.ErrDenied}
	for _, tt := range []struct {
		name   string
		faults []error
		want   error
		writes int
	}{
		{name: "no fault", writes: 1},
		{name: "a conflict is retried", faults: []error{nil, lease.ErrConflict}, writes: 1},
		{name: "a write whose reply is lost is not repeated", faults: []error{nil, errAway}, writes: 1},
		{name: "a short outage", faults: slices.Repeat([]error{errAway}, 10), writes: 1},
		{name: "a long outage", faults: slices.Repeat([]error{errAway}, 100), want: errAway},
		{name: "a refusal is final", faults: []error{denied}, want: lease.ErrDenied},
	} {
		l := &link{faults: tt.faults}
		err := l.make(mark)
		if !errors.Is(err, tt.want) || l.writes != tt.writes {
			t.Errorf("%s: %v after %d writes, want %v after %d", tt.name, err, l.writes, tt.want, tt.writes)
		}
	}
}

func TestReleaseFreesOnlyTheCandidatesOwnTerm(t *testing.T) {
	for _, tt := range []struct{ name, candidate, holderInSpec, want string }{
		{"its own term", "A", "alice", ""},
		{"another candidate with the same identity", "B", "alice", "alice"},
		{"another elector has taken over", "A", "bob", "bob"},
	} {
		spec := lease.Spec{Holder: "alice", Seconds: 15}
		l := &link{stored: lease.Record{Version: 1, Spec: spec, Annotations: lease.Annotations{}}}
		lease.TermAnnotation.Write(l.stored.Annotations, lease.NewTermInfo("A.1", spec, lease.About{}))
		l.stored.Spec.Holder = tt.holderInSpec
		err := l.make(edit.Release(tt.candidate, lease.Abandoned))
		if err != nil || l.stored.Spec.Holder != tt.want {
			t.Errorf("%s: the holder is %q, want %q (%v)", tt.name, l.stored.Spec.Holder, tt.want, err)
		}
	}
}
