package lease_test

import (
	"testing"
	"time"

	"leaderexec/lock/lease"
)

func TestTiming(t *testing.T) {
	for duration, want := range map[time.Duration][3]time.Duration{
		15 * time.Second: {13 * time.Second, 10 * time.Second, 2 * time.Second},
		3 * time.Second:  {1800 * time.Millisecond, 1385 * time.Millisecond, 277 * time.Millisecond},
	} {
		if got := lease.TimingFor(duration); [3]time.Duration{got.Kill(), got.Renew, got.Retry} != want {
			t.Errorf("%v gives %+v and a kill at %v, want %v", duration, got, got.Kill(), want)
		}
	}
}

func TestTheStatedDurationCoversTheOutage(t *testing.T) {
	for _, short := range []time.Duration{2 * time.Second, 15 * time.Second, time.Hour} {
		for _, outage := range []time.Duration{time.Millisecond, 5 * time.Minute, 12 * time.Hour} {
			timing := lease.TimingFor(short)
			timing.RideOut = outage
			long := timing.Stated()
			if spare := long.Renew - outage - short; spare < 0 || spare > time.Second || long.Kill()-long.Renew != timing.Kill()-timing.Renew {
				t.Errorf("%+v states %+v", timing, long)
			}
		}
	}
}

func TestAGrowingDurationStaysJustAheadOfTheAge(t *testing.T) {
	timing := lease.TimingFor(lease.DefaultDuration)
	timing.RideOut = lease.AutoRideOut
	timing.Grows = true
	for age, want := range map[time.Duration]time.Duration{
		0:               26 * time.Second,
		4 * time.Second: 26 * time.Second,
		5 * time.Second: 32 * time.Second,
		5 * time.Minute: 342 * time.Second,
		24 * time.Hour:  342 * time.Second,
	} {
		if got := timing.StatedAt(age).Lease; got != want {
			t.Errorf("a term of %v states %v, want %v", age, got, want)
		}
	}
	var previous time.Duration
	for age := time.Duration(0); age <= lease.AutoRideOut; age += time.Second {
		stated := timing.StatedAt(age)
		survives := stated.Renew - timing.Lease
		if stated.Lease < previous || survives < age || survives > age+age/4+6*time.Second {
			t.Errorf("a term of %v states %v after %v, and survives %v", age, stated.Lease, previous, survives)
		}
		previous = stated.Lease
	}
}
