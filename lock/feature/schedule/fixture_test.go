package schedule

import (
	"strings"
	"testing"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

var (
	hourly   = calendar.Every(time.Hour)
	midnight = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	ownJob   = runs.Job{Hashes: "aaaaa"}
	rivalJob = runs.Job{Hashes: "bbbbb"}

	succeeded   = lease.Outcome{Reason: lease.Exited, Result: lease.Succeeded}
	interrupted = lease.Outcome{Reason: lease.Signalled, Result: lease.Interrupted}
)

// at converts a time of day, such as "12h30m".
func at(text string) time.Time {
	sinceMidnight, err := time.ParseDuration(text)
	if err != nil {
		panic(err)
	}
	return midnight.Add(sinceMidnight)
}

// A fixture has one Lease, and one candidate for an hourly schedule.
type fixture struct {
	*Ticks
	record lease.Record
	seen   election.Observation
	pauses pause.Reader
	log    []string
}

// newFixture returns a candidate that has not registered, on a Lease that has had the schedule
// since 09:30.
func newFixture(started string, options Options) *fixture {
	f := &fixture{record: lease.Record{Name: "job", Version: 1, Annotations: lease.Annotations{}}}
	options.Schedule = hourly
	options.Identity = "me"
	options.Started = at(started)
	options.Rerun = runs.RerunInterrupted
	options.Job = ownJob
	options.Warn = func(text string) { f.log = append(f.log, "warning: "+text) }
	options.LogError = func(text string) { f.log = append(f.log, "error: "+text) }
	f.Ticks = New(options)
	first := f.agreement
	first.since = at("9h30m")
	first.write(f.record.Annotations)
	return f
}

// view shows the Lease to the candidate at a time of day.
func (f *fixture) view(now string) election.View {
	mono := clock.Instant(0).Add(at(now).Sub(midnight))
	f.seen.Update(mono, lease.Editable(f.record), lease.DefaultDuration)
	v := election.View{
		Now:         lease.Now{Mono: mono, Wall: at(now)},
		Name:        f.record.Name,
		Timing:      lease.TimingFor(lease.DefaultDuration),
		Observation: &f.seen,
		Features:    runs.Recorder{},
	}
	v.Pause = f.pauses.ReadPause(v)
	return v
}

// completeRegistration applies the Edit until it is done.
func (f *fixture) completeRegistration(t *testing.T, now string) {
	t.Helper()
	for range 2 {
		step := f.Registration()(f.view(now))
		if step.Done {
			return
		}
		step.Amend.Apply(f.record.Annotations)
	}
	t.Fatal("the registration does not finish")
}

// hold makes another candidate the holder, and returns its term.
func (f *fixture) hold(now string) lease.TermInfo {
	stamp := lease.StampOf(at(now))
	f.record.Spec = lease.Spec{Holder: "other", Seconds: 15, Acquired: stamp, Renewed: stamp}
	term := lease.NewTermInfo("OTHER."+now, f.record.Spec, lease.About{})
	lease.TermAnnotation.Write(f.record.Annotations, term)
	return term
}

// startRun makes another candidate start a tick.
func (f *fixture) startRun(tick string, job runs.Job) {
	term := f.hold(tick)
	period := runs.Period{Key: runs.PeriodKey(at(tick)), Runner: runs.Runner{Identity: "other", Job: job}}
	period.Acquiring(election.View{Now: lease.Now{Wall: at(tick)}}, &term, f.record.Annotations)
	lease.TermAnnotation.Write(f.record.Annotations, term)
}

// addRun makes another candidate run a tick, and release the Lease.
func (f *fixture) addRun(tick string, job runs.Job, outcome lease.Outcome) {
	f.startRun(tick, job)
	lease.CloseAndRelease(f.record, outcome, at(tick), runs.Recorder{}.Closing)
	lease.Vacate(&f.record, at(tick))
}

func (f *fixture) addPause(from, to string) {
	pause.Pause{Since: at(from).UnixMilli(), Until: at(to).UnixMilli()}.Write(f.record.Annotations)
}

// attempt makes one attempt, and acquires if the advice allows it. It returns the first advice.
func (f *fixture) attempt(now string) election.Advice {
	v := f.view(now)
	advice := f.Waiting(v)
	advice.Amend.Apply(f.record.Annotations)
	if advice.GiveUp == nil && advice.Amend == nil && !v.Unavailable() {
		f.Acquiring(v, &lease.TermInfo{Nonce: "ME." + now}, f.record.Annotations)
	}
	return advice
}

// wantLog checks that each line of the log contains the corresponding fragment.
func (f *fixture) wantLog(t *testing.T, fragments ...string) {
	t.Helper()
	if len(f.log) != len(fragments) {
		t.Fatalf("logged %q, want %q", f.log, fragments)
	}
	for i, fragment := range fragments {
		if !strings.Contains(f.log[i], fragment) {
			t.Errorf("logged %q, want %q", f.log[i], fragment)
		}
	}
}
