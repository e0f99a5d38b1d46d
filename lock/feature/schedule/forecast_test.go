package schedule

import (
	"testing"
	"time"

	"leaderexec/lock/feature/runs"
)

func TestPlan(t *testing.T) {
	for _, tt := range []struct {
		name, now string
		prepare   func(*fixture)
		overdue   bool
		nextRun   string
	}{
		{name: "before the first tick", now: "9h45m", nextRun: "10h"},
		{name: "just after a tick", now: "10h30s", nextRun: "11h"},
		{name: "no run", now: "10h2m", overdue: true, nextRun: "11h"},
		{name: "a run", now: "10h2m", nextRun: "11h", prepare: func(f *fixture) { f.startRun("10h", ownJob) }},
		{name: "a pause", now: "10h2m", nextRun: "13h", prepare: func(f *fixture) { f.addPause("9h50m", "12h30m") }},
		{
			name: "only a run from a wrong clock", now: "10h2m", overdue: true, nextRun: "11h",
			prepare: func(f *fixture) { f.addRun("20h", ownJob, succeeded) },
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := newFixture("9h30m", Options{})
			if tt.prepare != nil {
				tt.prepare(f)
			}
			plan, known := ForecastOf(f.record)
			if !known {
				t.Fatal("the schedule is not known")
			}
			if _, overdue := plan.Overdue(at(tt.now)); overdue != tt.overdue {
				t.Errorf("overdue: %t", overdue)
			}
			if next := plan.NextRun(at(tt.now)); !next.Equal(at(tt.nextRun)) {
				t.Errorf("the next run is at %v, want %s", next, tt.nextRun)
			}
		})
	}
}

func TestForget(t *testing.T) {
	for _, tt := range []struct {
		text      string
		remaining int
		fails     bool
	}{
		{text: "2030-01-01T11:00:00Z", remaining: 1},
		{text: "2030-01-01t12:00:00+01:00", remaining: 1},
		{text: "2030-01-01T11:30:00Z", remaining: 2},
		{text: "2030-01-01", remaining: 2, fails: true},
		{text: "2030-01", remaining: 2, fails: true},
		{text: "v1", remaining: 2},
	} {
		f := newFixture("9h30m", Options{})
		f.addRun("11h", ownJob, succeeded)
		f.addRun("11h1m", ownJob, succeeded)
		step := Forget(tt.text)(f.view("12h"))
		step.Amend.Apply(f.record.Annotations)
		if remaining := len(runs.Periods(f.record)); remaining != tt.remaining || (step.Err != nil) != tt.fails {
			t.Errorf("Forget(%q) leaves %d periods, with the error %v", tt.text, remaining, step.Err)
		}
	}
}

func TestDelayIsWithinTheJitter(t *testing.T) {
	for _, jitter := range []time.Duration{0, time.Second, MaxJitter} {
		if delay := Delay("backup", jitter); delay < 0 || delay > jitter {
			t.Errorf("Delay = %v with a jitter of %v", delay, jitter)
		}
	}
	if Delay("backup", time.Hour) == Delay("report", time.Hour) {
		t.Error("two Leases have the same delay")
	}
}
