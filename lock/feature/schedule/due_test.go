package schedule

import (
	"errors"
	"testing"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

func TestOnlyAKnownScheduleIsCaughtUp(t *testing.T) {
	otherTicks := storedSchedule{Text: hourly.String(), Hash: 1, Since: 1}
	otherSpec := storedSchedule{Text: calendar.Every(time.Minute).String(), Hash: 1, Since: 1}
	for _, tt := range []struct {
		name string
		// stored replaces the fixture's schedule.
		stored *storedSchedule
		due    string
		log    []string
	}{
		{name: "the same schedule", due: "12h"},
		{name: "no schedule", stored: &storedSchedule{}, due: "13h"},
		{name: "another SPEC", stored: &otherSpec, due: "13h", log: []string{"so nothing is caught up"}},
		{name: "other ticks", stored: &otherTicks, due: "13h", log: []string{"time zone data differ"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := newFixture("12h30m", Options{})
			if tt.stored != nil {
				scheduleAnnotation.Write(f.record.Annotations, *tt.stored)
			}
			f.completeRegistration(t, "12h30m")
			if due := f.Due(at("12h30m")); !due.Equal(at(tt.due)) {
				t.Errorf("due at %v, want %s", due, tt.due)
			}
			f.wantLog(t, tt.log...)
		})
	}
}

func TestEnded(t *testing.T) {
	for _, tt := range []struct {
		name    string
		outcome lease.Outcome
		err     error
		open    bool
	}{
		{name: "the run succeeded", outcome: succeeded},
		{name: "the run was interrupted", outcome: interrupted},
		{name: "a hook failed before the job", outcome: lease.Outcome{Reason: lease.HookFailed}},
		{name: "the term was lost before the job", outcome: lease.Outcome{Reason: lease.Lost}, open: true},
		{name: "another candidate settled it", err: runs.SettledError{}},
		{name: "it is too old", err: ErrNoTick},
		{name: "it is paused", err: ErrPaused},
		{name: "the server failed", err: errors.New("timeout"), open: true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := newFixture("11h30m", Options{})
			f.attempt("12h")
			tick, open := f.Ended(at("12h1m"), tt.outcome, tt.err)
			if !tick.Equal(at("12h")) || open != tt.open {
				t.Errorf("Ended = %v, %t", tick, open)
			}
			if stillDue := f.Due(at("12h1m")).Equal(tick); stillDue != tt.open {
				t.Errorf("the tick is still due: %t", stillDue)
			}
		})
	}
}

func TestDueFollowsAClockThatIsSetBack(t *testing.T) {
	f := newFixture("12h30m", Options{})
	f.Due(at("10h30m"))
	if due := f.Due(at("11h1s")); !due.Equal(at("11h")) {
		t.Errorf("due at %v", due)
	}
}

func TestADelayMovesTheStartButNotTheTick(t *testing.T) {
	f := newFixture("12h5m", Options{Delay: 10 * time.Minute})
	if due := f.Due(at("12h5m")); !due.Equal(at("12h10m")) {
		t.Errorf("due at %v", due)
	}
	f.attempt("12h10m")
	if !f.Tick().Equal(at("12h")) {
		t.Errorf("the tick is %v", f.Tick())
	}
}

func TestRegisteringAgainAfterADeletionRepeatsNoTick(t *testing.T) {
	f := newFixture("11h30m", Options{CatchUp: time.Hour})
	f.completeRegistration(t, "11h30m")
	f.addRun("12h", ownJob, succeeded)
	f.Ended(at("12h1m"), lease.Outcome{}, f.attempt("12h1m").GiveUp)

	f.record.Annotations = lease.Annotations{}
	f.completeRegistration(t, "12h30m")
	if due := f.Due(at("12h30m")); !due.Equal(at("13h")) {
		t.Errorf("the next attempt is due at %v", due)
	}
}
