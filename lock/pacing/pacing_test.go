package pacing

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

func newPace() Pace { return New(lease.TimingFor(15*time.Second), rand.New(rand.NewPCG(1, 0))) }

func TestTimeoutsGrowForAWaiterAndShrinkForAHolder(t *testing.T) {
	p := newPace()
	for i, want := range []struct{ waiter, holder time.Duration }{
		{4 * time.Second, 4 * time.Second},
		{8 * time.Second, 2 * time.Second},
		{16 * time.Second, 2 * time.Second},
		{16 * time.Second, 2 * time.Second},
	} {
		waiter, holder := p.WaiterTimeout(), p.HolderTimeout(6*time.Second)
		if waiter != want.waiter || holder != want.holder {
			t.Errorf("after %d timeouts: %v and %v, want %v", i, waiter, holder, want)
		}
		p.WaiterFailed(0, context.DeadlineExceeded, true)
	}
}

func TestThrottlingLeavesAHolderTimeForALastRenewal(t *testing.T) {
	throttled := lease.ThrottledError{Err: errors.New("slow down"), Delay: time.Minute}
	holder, waiter := newPace(), newPace()
	holder.HolderFailed(0, throttled, false, 6*time.Second)
	waiter.WaiterFailed(0, throttled, false)
	if holder.SendAt.Sub(0) != 3*time.Second || waiter.SendAt.Sub(0) != 15*time.Second {
		t.Errorf("the holder waits %v, and the waiter %v", holder.SendAt.Sub(0), waiter.SendAt.Sub(0))
	}
}

func TestOnlyLastingFailuresAreAnOutage(t *testing.T) {
	for lasted, want := range map[time.Duration]bool{900 * time.Millisecond: false, time.Second: true} {
		var outage Outage
		start := clock.Instant(time.Hour)
		outage.Failed(start)
		outage.Failed(start.Add(lasted))
		if got := outage.End(start.Add(lasted), lease.TimingFor(15*time.Second)); got != want {
			t.Errorf("failures for %v are an outage: %v", lasted, got)
		}
	}
}

func TestWaiterMayWrite(t *testing.T) {
	renewedAt := time.Unix(1_800_000_000, 0)
	for _, tt := range []struct {
		name       string
		last       Renewal
		clockSkew  time.Duration
		chanceUsed bool
		want       bool
	}{
		{name: "just watched", last: Renewal{Watched: true}, clockSkew: time.Hour, chanceUsed: true, want: true},
		{name: "the next renewal is late", last: Renewal{Watched: true, Age: 3 * time.Second}},
		{name: "found, and recent by the wall clock", want: true},
		{name: "found, and old by the wall clock", clockSkew: 3 * time.Second},
		{name: "seen to change", last: Renewal{ReplacedAnother: true}, clockSkew: time.Hour, want: true},
		{name: "another waiter has written behind a slow holder", chanceUsed: true},
	} {
		record := lease.Record{Spec: lease.Spec{Renewed: lease.StampOf(renewedAt)}, Annotations: lease.Annotations{}}
		if tt.chanceUsed {
			holder := newPace()
			holder.Answered(time.Second)
			holder.MarkHolderWrite(record)
			MarkWaiterWrite(record)
		}
		tt.last.Record = record
		tt.last.Tenure = 15 * time.Second
		waiter := newPace()
		if got := waiter.WaiterMayWrite(tt.last, renewedAt.Add(tt.clockSkew)); got != tt.want {
			t.Errorf("%s: got %v", tt.name, got)
		}
	}
}

func TestTheBackoffShrinksOnlyWhenTheLeaseIdles(t *testing.T) {
	for _, tt := range []struct{ term, idle, want time.Duration }{
		{term: 20 * time.Millisecond, idle: 50 * time.Millisecond, want: 600 * time.Millisecond},
		{term: 20 * time.Millisecond, idle: 100 * time.Millisecond, want: 300 * time.Millisecond},
		{term: time.Minute, idle: time.Second, want: 600 * time.Millisecond},
	} {
		p := newPace()
		p.Answered(100 * time.Millisecond)
		p.LostRace(0)
		p.SawTermEnd(tt.term)
		p.SawIdleEnd(tt.idle)
		if p.Backoff != tt.want {
			t.Errorf("after a term of %v and %v of idling, the back-off is %v, want %v", tt.term, tt.idle, p.Backoff, tt.want)
		}
	}
}
