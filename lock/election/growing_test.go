package election_test

import (
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

func leadingWithAuto(t *testing.T) *table {
	config := defaultConfig()
	config.Timing.RideOut = lease.AutoRideOut
	config.Timing.Grows = true
	tb := newTableWith(t, lease.Record{}, config)
	tb.serve(election.Read, election.Write)
	return tb
}

// renewUntil serves each renewal up to the given time.
func (tb *table) renewUntil(end time.Duration) {
	tb.Helper()
	for tb.elapsed < end {
		tb.at(tb.elapsed + 2*time.Second)
		tb.serve(election.Write)
	}
}

func (tb *table) wantStated(seconds int32) {
	tb.Helper()
	term, _ := tb.stored.Term()
	if tb.stored.Spec.Seconds != seconds || term.Seconds != seconds {
		tb.Fatalf("the spec states %d and the term %d, want %d", tb.stored.Spec.Seconds, term.Seconds, seconds)
	}
}

func killAfter(seconds time.Duration) time.Duration {
	return lease.Timing{Lease: seconds * time.Second}.Kill()
}

func TestALongerDurationCountsOnlyOnceItIsConfirmed(t *testing.T) {
	tb := leadingWithAuto(t)
	tb.renewUntil(4 * time.Second)
	tb.wantStated(26)

	tb.at(6 * time.Second)
	reply := tb.commit(election.Write)
	tb.wantStated(32)
	tb.at(7 * time.Second)
	tb.want(election.Leading, 4*time.Second+killAfter(26))
	reply()
	tb.want(election.Leading, 6*time.Second+killAfter(32))
}

func TestATermGrowsOnlyOnceTheLongestDurationIsStored(t *testing.T) {
	tb := leadingWithAuto(t)
	tb.renewUntil(4 * time.Second)
	tb.edit(func(r *lease.Record) { lease.ResetLongest(r.Annotations) })
	tb.renewUntil(6 * time.Second)
	tb.wantStated(26)
	if got := tb.stored.Longest(); got != 342*time.Second {
		t.Fatalf("the Lease records %v", got)
	}
	tb.renewUntil(8 * time.Second)
	tb.wantStated(32)
}

func TestAWaiterAssumesTheLongestDurationWhenWritesMayBeLost(t *testing.T) {
	holder := leadingWithAuto(t)
	first := holder.stored
	holder.renewUntil(2 * time.Second)
	second := holder.stored
	for name, tt := range map[string]struct {
		seen []lease.Record
		want time.Duration
	}{
		"a renewal":                   {[]lease.Record{first, second}, 26},
		"a restore":                   {[]lease.Record{second, first}, 342},
		"a restore, and then another": {[]lease.Record{second, first, second}, 342},
		"a deletion":                  {[]lease.Record{first, {}}, 342},
	} {
		var seen election.Observation
		now := clock.Instant(time.Hour)
		for _, record := range tt.seen {
			seen.Update(now, record, lease.DefaultDuration)
		}
		if got := seen.ExpiresAt().Sub(now); got != tt.want*time.Second {
			t.Errorf("%s: it waits %v, want %ds", name, got, tt.want)
		}
	}
}
