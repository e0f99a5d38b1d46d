package status

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

var long = flag.Bool("long", false, "check every schedule in every zone")

// A scheduledLease is a Lease whose annotations a test fills in.
type scheduledLease struct {
	record   lease.Record
	schedule calendar.Schedule
	now      time.Time
	// due is the latest tick that is more than a minute old.
	due     time.Time
	periods []runs.Run
}

// newScheduledLease registers a schedule long before now, as --schedule or a run from cron does.
func newScheduledLease(schedule calendar.Schedule, fromCron bool, now time.Time) *scheduledLease {
	l := &scheduledLease{
		record:   lease.Record{Name: "job", Version: 1, Annotations: lease.Annotations{}},
		schedule: schedule,
		now:      now,
		due:      schedule.Latest(now.Add(-time.Minute)),
	}
	since := now.AddDate(-9, 0, 0)
	l.record.Annotations["schedule"] = fmt.Sprintf(`{"v":1,"text":%q,"sum":%d,"since":%d,"scheduled":%t}`,
		schedule, schedule.Hash(since), since.Unix(), !fromCron)
	return l
}

// tick returns the tick that is offset ticks after the due one.
func (l *scheduledLease) tick(offset int) time.Time {
	tick := l.due
	for ; offset < 0; offset++ {
		tick = l.schedule.Latest(tick.Add(-time.Second))
	}
	for ; offset > 0; offset-- {
		tick = l.schedule.Next(tick)
	}
	return tick
}

// ran adds a run that ended at its tick.
func (l *scheduledLease) ran(offset int, result lease.RunResult) {
	l.ranUntil(offset, result, l.tick(offset))
}

func (l *scheduledLease) ranUntil(offset int, result lease.RunResult, end time.Time) {
	run := runs.Run{Key: runs.PeriodKey(l.tick(offset)), Result: result, At: end.Unix(), By: "host"}
	if result == lease.Started {
		run.Nonce = "term"
		l.holdSince(end)
	}
	l.periods = append(l.periods, run)
	l.record.Annotations["periods"] = `{"runs":` + string(lease.Encode(l.periods)) + `}`
}

func (l *scheduledLease) holdSince(start time.Time) {
	l.record.Spec = lease.Spec{
		Holder:   "host",
		Seconds:  15,
		Acquired: lease.StampOf(start),
		Renewed:  lease.StampOf(l.now),
	}
	lease.TermAnnotation.Write(l.record.Annotations, lease.NewTermInfo("term", l.record.Spec, lease.About{}))
}

func (l *scheduledLease) paused(since, until time.Time) {
	pause.Pause{Since: since.UnixMilli(), Until: until.UnixMilli()}.Write(l.record.Annotations)
}

// waitedAfterFailover records a wait. Its times count from now.
func (l *scheduledLease) waitedAfterFailover(start, end time.Duration) {
	l.record.Annotations["failover"] = fmt.Sprintf(`{"since":%d,"until":%d}`,
		l.now.Add(start).Unix(), l.now.Add(end).Unix())
}

func (l *scheduledLease) conflict(offset int) {
	l.record.Annotations["conflict"] = fmt.Sprintf(`{"tick":%q,"by":"other"}`, runs.PeriodKey(l.tick(offset)))
}

func (l *scheduledLease) wantFault(t *testing.T, name, want string) {
	t.Helper()
	got := Fault(l.record, l.now)
	if !matches(got, want) {
		t.Errorf("%s, for %q at %v: got %q, want %q", name, l.schedule, l.now, got, want)
	}
}

// matches reports whether got contains want. An empty want matches only an empty got.
func matches(got, want string) bool {
	if want == "" {
		return got == ""
	}
	return strings.Contains(got, want)
}

// situations lists what --check must say, whatever the schedule.
var situations = []struct {
	name, want string
	setUp      func(l *scheduledLease)
}{
	{"succeeded", "", func(l *scheduledLease) { l.ran(0, lease.Succeeded) }},
	{"failed", "ended with status", func(l *scheduledLease) { l.ran(0, lease.Failed) }},
	{"failed, then succeeded", "", func(l *scheduledLease) {
		l.ran(-1, lease.Failed)
		l.ran(0, lease.Succeeded)
	}},
	{"running", "", func(l *scheduledLease) {
		l.ran(-1, lease.Succeeded)
		l.ran(0, lease.Started)
	}},
	{"running after a failure", "ended with status", func(l *scheduledLease) {
		l.ran(-1, lease.Failed)
		l.ran(0, lease.Started)
	}},
	{"running after an interruption", "interrupted", func(l *scheduledLease) {
		l.ran(-1, lease.Interrupted)
		l.ran(0, lease.Started)
	}},
	{"interrupted for over a minute", "interrupted", func(l *scheduledLease) { l.ran(0, lease.Interrupted) }},
	{"just interrupted", "", func(l *scheduledLease) {
		l.ran(-1, lease.Succeeded)
		l.ranUntil(0, lease.Interrupted, l.now)
	}},
	{"always interrupted", "interrupted", func(l *scheduledLease) {
		l.ran(-1, lease.Interrupted)
		l.ranUntil(0, lease.Interrupted, l.now)
	}},
	{"just interrupted after a failure", "ended with status", func(l *scheduledLease) {
		l.ran(-1, lease.Failed)
		l.ranUntil(0, lease.Interrupted, l.now)
	}},
	{"never ran", "overdue", func(*scheduledLease) {}},
	{"stopped running", "overdue", func(l *scheduledLease) { l.ran(-2, lease.Succeeded) }},
	{"cannot start", "could not be started on host", func(l *scheduledLease) {
		l.ran(-1, lease.Succeeded)
		l.record.Annotations["term"] = `{"nonce":"term","once":true,"released":true}`
		l.record.Annotations["history"] = fmt.Sprintf(
			`{"terms":[{"holder":"host","end":%d,"reason":"exited","exit":127}]}`, l.due.Unix())
	}},
	{"hangs", "as the Lease is held", func(l *scheduledLease) { l.ran(-2, lease.Started) }},
	{"its holder has died", "stale", func(l *scheduledLease) {
		l.ran(0, lease.Started)
		l.record.Spec.Renewed = lease.StampOf(l.now.Add(-time.Minute))
	}},
	{"hidden by a clock that was ahead", "overdue", func(l *scheduledLease) {
		l.ran(-2, lease.Succeeded)
		l.ran(500, lease.Succeeded)
	}},
	{"paused", "", func(l *scheduledLease) {
		l.ran(-2, lease.Failed)
		l.paused(l.tick(-1), l.now.Add(time.Hour))
	}},
	{"skipped by a pause", "", func(l *scheduledLease) {
		l.ran(-2, lease.Succeeded)
		l.paused(l.tick(-1), l.now)
	}},
	{"failed before a pause", "ended with status", func(l *scheduledLease) {
		l.ran(-2, lease.Failed)
		l.paused(l.tick(-1), l.now)
	}},
	{"not resumed after a pause", "overdue", func(l *scheduledLease) {
		l.ran(-4, lease.Succeeded)
		l.paused(l.tick(-3), l.tick(-2))
	}},
	{"made up for by a trigger", "", func(l *scheduledLease) {
		l.ran(0, lease.Failed)
		l.record.Annotations["trigger"] = fmt.Sprintf(`{"succeededAt":%d}`, l.now.Unix())
	}},
	{"shared with another job", "two different jobs", func(l *scheduledLease) {
		l.ran(0, lease.Succeeded)
		l.conflict(0)
	}},
	{"no longer shared", "", func(l *scheduledLease) {
		l.ran(-1, lease.Succeeded)
		l.conflict(-1)
		l.ran(0, lease.Succeeded)
	}},
}

func zoned(t *testing.T, spec, zoneName string) calendar.Schedule {
	schedule, specErr := calendar.Parse(spec)
	zone, zoneErr := calendar.ParseZone(zoneName)
	if err := errors.Join(specErr, zoneErr); err != nil {
		t.Fatal(err)
	}
	return schedule.In(zone)
}

// schedulesToTry returns one schedule of each sort, or with -long every spec in every zone.
func schedulesToTry(t *testing.T) []calendar.Schedule {
	schedules := []calendar.Schedule{calendar.Every(10 * time.Second), calendar.Every(36 * time.Hour)}
	if !*long {
		return append(schedules, zoned(t, "30 2 * * *", "Europe/Berlin"), zoned(t, "day", "Pacific/Chatham"))
	}
	for _, spec := range []string{"* * * * *", "30 2 * * *", "day", "month"} {
		for _, zone := range []string{"UTC", "Europe/Berlin", "Pacific/Chatham"} {
			schedules = append(schedules, zoned(t, spec, zone))
		}
	}
	return schedules
}

func TestCheck(t *testing.T) {
	// An ordinary day, and those on which Berlin's clocks change.
	days := []time.Time{
		time.Date(2027, 1, 14, 0, 0, 0, 0, time.UTC),
		time.Date(2027, 3, 28, 0, 0, 0, 0, time.UTC),
		time.Date(2027, 10, 31, 0, 0, 0, 0, time.UTC),
	}
	for _, schedule := range schedulesToTry(t) {
		for _, day := range days {
			now := schedule.Next(day).Add(65 * time.Second)
			for _, situation := range situations {
				for _, fromCron := range []bool{false, true} {
					l := newScheduledLease(schedule, fromCron, now)
					situation.setUp(l)
					l.wantFault(t, situation.name, situation.want)
				}
			}
		}
	}
}

func TestCronMayRunADailyJobAtAnyTimeOfTheDay(t *testing.T) {
	daily := zoned(t, "day", "Europe/Berlin")
	noon := time.Date(2027, 1, 14, 11, 0, 0, 0, time.UTC)
	for _, tt := range []struct {
		name, want string
		fromCron   bool
		setUp      func(l *scheduledLease)
	}{
		{"not yet today", "", true, func(l *scheduledLease) { l.ran(-1, lease.Succeeded) }},
		{"not yet today, by a scheduler", "overdue", false, func(l *scheduledLease) { l.ran(-1, lease.Succeeded) }},
		{"paused yesterday afternoon", "", true, func(l *scheduledLease) {
			l.ran(-2, lease.Succeeded)
			l.paused(l.tick(-1).Add(14*time.Hour), l.tick(-1).Add(16*time.Hour))
		}},
	} {
		l := newScheduledLease(daily, tt.fromCron, noon)
		tt.setUp(l)
		l.wantFault(t, tt.name, tt.want)
	}
}

func TestTheWaitAfterAFailoverIsNotOverdue(t *testing.T) {
	const m = time.Minute
	now := time.Date(2027, 1, 14, 11, 0, 30, 0, time.UTC)
	for _, tt := range []struct {
		name, want string
		lastRun    int
		result     lease.RunResult
		start, end time.Duration
	}{
		{"waiting", "", -4, lease.Succeeded, -4 * m, 2 * m},
		{"waiting after an outage", "", -8, lease.Succeeded, -4 * m, 2 * m},
		{"about to start", "", -6, lease.Succeeded, -6 * m, -m / 2},
		{"nothing has run since the wait", "check that a candidate runs", -8, lease.Succeeded, -8 * m, -2 * m},
		{"overdue long before", "none can start before 2027-01-14T11:02:30Z", -20, lease.Succeeded, -4 * m, 2 * m},
		{"failed before", "ended with status", -4, lease.Failed, -4 * m, 2 * m},
		{"recorded by a clock that is ahead", "overdue", -4, lease.Succeeded, 2 * m, 8 * m},
	} {
		l := newScheduledLease(calendar.Every(m), false, now)
		l.ran(tt.lastRun, tt.result)
		l.waitedAfterFailover(tt.start, tt.end)
		l.wantFault(t, tt.name, tt.want)
	}
}

func TestNoRunIsForecastDuringTheWaitAfterAFailover(t *testing.T) {
	now := time.Date(2027, 1, 14, 11, 0, 30, 0, time.UTC)
	for end, want := range map[time.Duration]time.Duration{
		-time.Minute:     30 * time.Second,
		10 * time.Second: 30 * time.Second,
		4 * time.Minute:  4 * time.Minute,
	} {
		l := newScheduledLease(calendar.Every(time.Minute), false, now)
		l.waitedAfterFailover(-5*time.Minute, end)
		if got := Describe(l.record, now).NextRun.Sub(now); got != want {
			t.Errorf("with a wait that ends in %v, the next run is in %v, want %v", end, got, want)
		}
	}
}

func TestCheckWithoutAUsableSchedule(t *testing.T) {
	now := time.Now()
	unknownSchedule := freeLease("job")
	unknownSchedule.Annotations["schedule"] = `{"v":1,"text":"day in Nowhere","sum":1,"since":1}`
	for _, tt := range []struct {
		name   string
		record lease.Record
		want   string
	}{
		{"missing", lease.Record{Name: "job"}, "does not exist"},
		{"free", freeLease("job"), ""},
		{"held", heldLease("job", now), ""},
		{"stale", heldLease("job", now.Add(-time.Hour)), "is stale"},
		{"unknown schedule", unknownSchedule, "cannot compute"},
	} {
		if got := Fault(tt.record, now); !matches(got, tt.want) {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}
