package priority

import (
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/feature/internal/fakelease"
	"leaderexec/lock/lease"
)

func claim(priority string) Preemptor { return Preemptor{Priority: Stored(priority)} }

func TestWhomPriority2AsksToYield(t *testing.T) {
	markOnce := func(l *fakelease.Lease) { l.AmendTerm(func(term *lease.TermInfo) { term.Once = true }) }
	for name, tt := range map[string]struct {
		holder string
		then   func(*fakelease.Lease)
		paused bool
		want   bool
	}{
		"a lower priority":  {holder: "1", want: true},
		"the same priority": {holder: "v2.0"},
		"a higher priority": {holder: "3"},
		"no priority":       {},
		"during a pause":    {holder: "1", paused: true},
		"a run of a key":    {holder: "1", then: markOnce},
		"an expired holder": {holder: "1", then: func(l *fakelease.Lease) { l.Advance(time.Minute) }},
		"another elector":   {holder: "1", then: func(l *fakelease.Lease) { l.AcquireAsOtherElector("other") }},
		"one already asked": {
			holder: "1", then: func(l *fakelease.Lease) { l.Amend(claim("3").Waiting(l.View("c")).Preempt) },
		},
	} {
		l := fakelease.New(nil)
		l.Acquire("a", claim(tt.holder))
		if tt.then != nil {
			tt.then(l)
		}
		v := l.View("b")
		if tt.paused {
			v.Pause.Until = clock.Never
		}
		if asks := claim("2").Waiting(v).Preempt != nil; asks != tt.want {
			t.Errorf("%s: asks = %t", name, asks)
		}
	}
}

func TestPreemptionWaitsForTheDelayAndThePenalty(t *testing.T) {
	for _, tt := range []struct{ preemptAfter, penalty, want time.Duration }{
		{preemptAfter: 5 * time.Second, want: 5 * time.Second},
		{preemptAfter: 5 * time.Second, penalty: time.Minute, want: time.Minute},
		{preemptAfter: time.Hour, penalty: time.Minute, want: time.Hour},
	} {
		l := fakelease.New(nil)
		l.Acquire("a", claim("1"))
		l.Amend(func(annotations lease.Annotations) { recordFailure(annotations, "2", tt.penalty, l.Now.Wall) })
		got := Preemptor{Priority: Stored("2"), PreemptAfter: tt.preemptAfter}.Waiting(l.View("b"))
		if got.Preempt != nil || got.AskAgain != l.Now.Mono.Add(tt.want) {
			t.Errorf("%+v: got %+v", tt, got)
		}
	}
}
