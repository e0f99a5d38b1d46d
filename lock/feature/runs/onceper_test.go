package runs

import (
	"errors"
	"testing"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// hourlyAt returns "--once-per 1h" for a process that starts the given time after noon.
func hourlyAt(start time.Duration) election.Feature {
	return OncePerPeriod(calendar.Every(time.Hour), Runner{Started: noon.Add(start), Rerun: RerunFailed})
}

func TestWhichPeriodsSettleThisOne(t *testing.T) {
	for _, tt := range []struct {
		name            string
		other           time.Duration
		settled, future bool
	}{
		{name: "the previous", other: -time.Hour},
		{name: "the same", other: time.Minute, settled: true},
		{name: "the next", other: time.Hour, settled: true},
		{name: "one far ahead", other: 2 * time.Hour, future: true},
	} {
		l := newLease()
		l.run(hourlyAt(tt.other), succeeded)
		err := hourlyAt(0).Waiting(l.view()).GiveUp
		_, settled := errors.AsType[SettledError](err)
		_, future := errors.AsType[FutureError](err)
		if settled != tt.settled || future != tt.future {
			t.Errorf("%s: gave up with %v", tt.name, err)
		}
	}
}

func TestAPeriodFailsAfterThreeDeaths(t *testing.T) {
	l := newLease()
	for deaths := 1; deaths <= maxDeaths; deaths++ {
		l.run(hourlyAt(0), lease.Abandoned)
		settled, _ := errors.AsType[SettledError](hourlyAt(0).Waiting(l.view()).GiveUp)
		if settled.NeedsLogging() != (deaths == maxDeaths) {
			t.Errorf("after %d deaths: %+v", deaths, Periods(l.Record))
		}
	}
}

func TestTheEndOfAPeriodEndsOnlyAWait(t *testing.T) {
	l := newLease()
	if err := hourlyAt(-time.Second).Waiting(l.view()).GiveUp; err != nil {
		t.Errorf("on a free Lease: %v", err)
	}
	l.acquire(election.Base{})
	if err := hourlyAt(-time.Second).Waiting(l.view()).GiveUp; !errors.Is(err, election.ErrBusy) {
		t.Errorf("on a held Lease: %v", err)
	}
}
