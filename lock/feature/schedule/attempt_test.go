package schedule

import (
	"errors"
	"testing"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// In each case the candidate starts at 11:30, and the tick of 11:00 has run.
func TestAttempt(t *testing.T) {
	for _, tt := range []struct {
		name    string
		catchUp time.Duration
		prepare func(*fixture)
		now     string
		giveUp  error
		log     []string
	}{
		{name: "no tick is due", now: "11h45m", giveUp: ErrNoTick},
		{name: "on time", now: "12h"},
		{name: "a little late is not missed", now: "12h10s"},
		{name: "missed, within --catch-up", catchUp: time.Hour, now: "12h30m"},
		{
			name: "missed, and too old", catchUp: time.Minute, now: "12h30m", giveUp: ErrNoTick,
			log: []string{"the tick of 2030-01-01T12:00:00Z was missed, and is skipped: --catch-up has passed"},
		},
		{
			name: "one earlier tick is skipped", now: "13h",
			log: []string{"the tick of 2030-01-01T12:00:00Z was missed, and is skipped: a later run is due"},
		},
		{
			name: "several earlier ticks are skipped", now: "15h",
			log: []string{"from 2030-01-01T12:00:00Z to 2030-01-01T14:00:00Z were missed, and are skipped"},
		},
		{
			name: "an earlier run was interrupted", now: "13h",
			prepare: func(f *fixture) { f.addRun("12h", ownJob, interrupted) },
			log:     []string{"the run of 2030-01-01T12:00:00Z was interrupted on other"},
		},
		{
			name: "a run from a wrong clock does not settle it", now: "12h",
			prepare: func(f *fixture) { f.addRun("20h", ownJob, succeeded) },
		},
		{
			name: "during a pause", now: "12h", giveUp: ErrPaused,
			prepare: func(f *fixture) { f.addPause("11h50m", "12h10m") },
		},
		{
			name: "a paused tick is not caught up", catchUp: time.Hour, now: "12h30m", giveUp: ErrPaused,
			prepare: func(f *fixture) { f.addPause("11h50m", "12h10m") },
		},
		{
			name: "paused ticks get no warning", now: "15h",
			prepare: func(f *fixture) { f.addPause("11h50m", "14h10m") },
		},
		{
			name: "an interrupted run is taken over after a pause", catchUp: time.Hour, now: "12h30m",
			prepare: func(f *fixture) {
				f.addRun("12h", ownJob, interrupted)
				f.addPause("12h10s", "12h10m")
			},
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := newFixture("11h30m", Options{CatchUp: tt.catchUp})
			f.addRun("11h", ownJob, succeeded)
			if tt.prepare != nil {
				tt.prepare(f)
			}
			if err := f.attempt(tt.now).GiveUp; !errors.Is(err, tt.giveUp) {
				t.Errorf("gave up with %v, want %v", err, tt.giveUp)
			}
			f.wantLog(t, tt.log...)
		})
	}
}

func TestATickIsSkippedIfTheLeaseCannotBeRead(t *testing.T) {
	f := newFixture("11h30m", Options{})
	v := f.view("12h30m")
	v.Observation = new(election.Observation)
	if err := f.Waiting(v).GiveUp; err != nil {
		t.Fatalf("gave up before the first read: %v", err)
	}
	v.RequestErr = errors.New("timeout")
	if err := f.Waiting(v).GiveUp; !errors.Is(err, ErrNoTick) {
		t.Errorf("gave up with %v", err)
	}
	f.wantLog(t, "the Lease cannot be read, so the tick of 2030-01-01T12:00:00Z is skipped: it is older than")
}

func TestWithoutCatchUpATickOutwaitsOnlyADeadHolder(t *testing.T) {
	for _, tt := range []struct {
		name   string
		renews bool
		giveUp error
	}{
		{name: "dead"},
		{name: "alive at the tick", renews: true, giveUp: ErrNoTick},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := newFixture("11h30m", Options{})
			f.hold("11h59m59s")
			f.attempt("12h")
			if tt.renews {
				f.record.Spec.Renewed++
			}
			f.attempt("12h2s")
			if err := f.attempt("12h20s").GiveUp; !errors.Is(err, tt.giveUp) {
				t.Errorf("gave up with %v, want %v", err, tt.giveUp)
			}
		})
	}
}

func TestARunThatBeganInTimeIsTakenOverAtAnyAge(t *testing.T) {
	f := newFixture("11h30m", Options{})
	f.startRun("12h", ownJob)
	if advice := f.attempt("12h"); advice.Eligibility != ineligible {
		t.Errorf("it queues behind the tick's own run: %+v", advice)
	}
	f.attempt("12h40m") // This records the dead runner's outcome.
	if advice := f.attempt("12h40m"); advice.GiveUp != nil || runs.Periods(f.record)[0].Tries != 2 {
		t.Errorf("got %+v and %+v", advice, runs.Periods(f.record))
	}
}

func TestAPausedTickWatchesAHolderUntilItRenews(t *testing.T) {
	f := newFixture("11h30m", Options{})
	f.addPause("11h50m", "12h10m")
	f.hold("11h40m")
	if advice := f.attempt("12h"); advice.GiveUp != nil || !advice.FreeIfExpired {
		t.Errorf("before a renewal: %+v", advice)
	}
	f.record.Spec.Renewed++
	if err := f.attempt("12h2s").GiveUp; !errors.Is(err, ErrPaused) {
		t.Errorf("after a renewal: %v", err)
	}
}

func TestConflicts(t *testing.T) {
	oldRelease := runs.Job{LooseHashes: "bbbbb"}
	for _, tt := range []struct {
		name, crontab, tick string
		job                 runs.Job
		log                 []string
	}{
		{name: "the same job", tick: "12h", job: ownJob},
		{name: "before this process started", tick: "11h", job: rivalJob},
		{name: "the same tick", tick: "12h", job: rivalJob, log: []string{"error: this command has not run"}},
		{name: "another tick", tick: "11h45m", job: rivalJob, log: []string{"error: this command has not run"}},
		{name: "in a crontab", crontab: "a", tick: "12h", job: rivalJob, log: []string{"each skips runs that the other has made"}},
		{name: "an old release", crontab: "a", tick: "12h", job: oldRelease, log: []string{"only edited"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := newFixture("11h30m", Options{Crontab: tt.crontab})
			f.addRun(tt.tick, tt.job, succeeded)
			f.attempt("12h")
			if advice := f.attempt("12h"); advice.Amend != nil {
				t.Error("it writes again")
			}
			f.wantLog(t, tt.log...)
			var want Conflict
			if tt.log != nil {
				want = Conflict{Format: lease.FirstFormat, Tick: "2030-01-01T12:00:00Z", By: "me"}
			}
			if got := ConflictOf(f.record); got != want {
				t.Errorf("stored %+v, want %+v", got, want)
			}
		})
	}
}

func TestTwoCrontabsWithOneLeaseNameConflict(t *testing.T) {
	f := newFixture("11h30m", Options{Crontab: "a"})
	scheduleAnnotation.Amend(f.record.Annotations, func(stored *storedSchedule) { stored.Crontab = "a-b" })
	f.completeRegistration(t, "11h30m")
	f.wantLog(t, `error: Lease "job" also belongs to a job of the crontab with --lease "a-b"`)
	if tick := ConflictOf(f.record).Tick; tick != "2030-01-01T11:00:00Z" {
		t.Errorf("the conflict's tick is %q", tick)
	}
}
