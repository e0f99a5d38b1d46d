package status

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// A past is a scheduled Lease whose notes a test fills in. Its latest tick that is more than a minute old is due.
type past struct {
	record   lease.Record
	schedule calendar.Schedule
	due, now time.Time
	periods  []runs.Run
}

// newPast registers a schedule long before the given time, as a scheduler or as a run from cron does.
func newPast(schedule calendar.Schedule, fromCron bool, now time.Time) *past {
	p := &past{record: lease.Record{Name: "job", Version: 1, Notes: lease.Notes{}}, schedule: schedule, now: now}
	p.due = schedule.Latest(now.Add(-time.Minute))
	since := now.AddDate(-9, 0, 0)
	p.record.Notes["schedule"] = fmt.Sprintf(`{"v":1,"text":%q,"sum":%d,"since":%d,"scheduled":%t}`, schedule, schedule.Sum(since), since.Unix(), !fromCron)
	return p
}

// tick counts from the due one.
func (p *past) tick(offset int) time.Time {
	tick := p.due
	for ; offset < 0; offset++ {
		tick = p.schedule.Latest(tick.Add(-time.Second))
	}
	for ; offset > 0; offset-- {
		tick = p.schedule.Next(tick)
	}
	return tick
}

// ran adds a run that ended at its tick.
func (p *past) ran(offset int, result lease.RunResult) { p.ranUntil(offset, result, p.tick(offset)) }

func (p *past) ranUntil(offset int, result lease.RunResult, end time.Time) {
	run := runs.Run{Key: runs.PeriodKey(p.tick(offset)), Result: result, At: end.Unix(), By: "host"}
	if result == lease.Started {
		run.Nonce = "term"
		p.holdSince(end)
	}
	p.periods = append(p.periods, run)
	p.record.Notes["periods"] = `{"runs":` + string(lease.Encode(p.periods)) + `}`
}

func (p *past) holdSince(start time.Time) {
	p.record.Spec = lease.Spec{Holder: "host", Seconds: 15, Acquired: lease.StampOf(start), Renewed: lease.StampOf(p.now)}
	lease.WriteNote(p.record.Notes, lease.TermNoteName, lease.NewTermNote("term", p.record.Spec, lease.About{}))
}

func (p *past) paused(since, until time.Time) {
	pause.Pause{Since: since.UnixMilli(), Until: until.UnixMilli()}.Write(p.record.Notes)
}

func (p *past) conflict(offset int) {
	p.record.Notes["conflict"] = fmt.Sprintf(`{"tick":%q,"by":"other"}`, runs.PeriodKey(p.tick(offset)))
}

func (p *past) wantFault(t *testing.T, name, want string) {
	t.Helper()
	if got := Fault(p.record, p.now); (got == "") != (want == "") || !strings.Contains(got, want) {
		t.Errorf("%s, for %q at %v: got %q, want %q", name, p.schedule, p.now, got, want)
	}
}

// situations have what --check must say, whatever the schedule.
var situations = []struct {
	name, want string
	setUp      func(p *past)
}{
	{"succeeded", "", func(p *past) { p.ran(0, lease.Succeeded) }},
	{"failed", "ended with status", func(p *past) { p.ran(0, lease.Failed) }},
	{"failed, then succeeded", "", func(p *past) { p.ran(-1, lease.Failed); p.ran(0, lease.Succeeded) }},
	{"running", "", func(p *past) { p.ran(-1, lease.Succeeded); p.ran(0, lease.Started) }},
	{"running after a failure", "ended with status", func(p *past) { p.ran(-1, lease.Failed); p.ran(0, lease.Started) }},
	{"running after an interruption", "interrupted", func(p *past) { p.ran(-1, lease.Interrupted); p.ran(0, lease.Started) }},
	{"interrupted for over a minute", "interrupted", func(p *past) { p.ran(0, lease.Interrupted) }},
	{"just interrupted", "", func(p *past) { p.ran(-1, lease.Succeeded); p.ranUntil(0, lease.Interrupted, p.now) }},
	{"always interrupted", "interrupted", func(p *past) { p.ran(-1, lease.Interrupted); p.ranUntil(0, lease.Interrupted, p.now) }},
	{"just interrupted after a failure", "ended with status", func(p *past) { p.ran(-1, lease.Failed); p.ranUntil(0, lease.Interrupted, p.now) }},
	{"never ran", "overdue", func(*past) {}},
	{"stopped running", "overdue", func(p *past) { p.ran(-2, lease.Succeeded) }},
	{"cannot start", "could not be started on host", func(p *past) {
		p.ran(-1, lease.Succeeded)
		p.record.Notes["term"] = `{"nonce":"term","once":true,"released":true}`
		p.record.Notes["history"] = fmt.Sprintf(`{"terms":[{"holder":"host","end":%d,"reason":"exited","exit":127}]}`, p.due.Unix())
	}},
	{"hangs", "as the Lease is held", func(p *past) { p.ran(-2, lease.Started) }},
	{"its holder has died", "stale", func(p *past) {
		p.ran(0, lease.Started)
		p.record.Spec.Renewed = lease.StampOf(p.now.Add(-time.Minute))
	}},
	{"hidden by a clock that was ahead", "overdue", func(p *past) { p.ran(-2, lease.Succeeded); p.ran(500, lease.Succeeded) }},
	{"paused", "", func(p *past) { p.ran(-2, lease.Failed); p.paused(p.tick(-1), p.now.Add(time.Hour)) }},
	{"skipped by a pause", "", func(p *past) { p.ran(-2, lease.Succeeded); p.paused(p.tick(-1), p.now) }},
	{"failed before a pause", "ended with status", func(p *past) { p.ran(-2, lease.Failed); p.paused(p.tick(-1), p.now) }},
	{"not resumed after a pause", "overdue", func(p *past) { p.ran(-4, lease.Succeeded); p.paused(p.tick(-3), p.tick(-2)) }},
	{"made up for by a trigger", "", func(p *past) {
		p.ran(0, lease.Failed)
		p.record.Notes["trigger"] = fmt.Sprintf(`{"succeededAt":%d}`, p.now.Unix())
	}},
	{"shared with another job", "two different jobs", func(p *past) { p.ran(0, lease.Succeeded); p.conflict(0) }},
	{"no longer shared", "", func(p *past) { p.ran(-1, lease.Succeeded); p.conflict(-1); p.ran(0, lease.Succeeded) }},
}

func zoned(t *testing.T, spec, zoneName string) calendar.Schedule {
	schedule, specErr := calendar.Parse(spec)
	zone, zoneErr := calendar.ParseZone(zoneName)
	if err := errors.Join(specErr, zoneErr); err != nil {
		t.Fatal(err)
	}
	return schedule.In(zone)
}

func TestCheck(t *testing.T) {
	schedules := []calendar.Schedule{calendar.Every(10 * time.Second), calendar.Every(36 * time.Hour)}
	for _, spec := range []string{"* * * * *", "30 2 * * *", "day", "month"} {
		for _, zone := range []string{"UTC", "Europe/Berlin", "Pacific/Chatham"} {
			schedules = append(schedules, zoned(t, spec, zone))
		}
	}
	// An ordinary day, and those on which Berlin's clocks change.
	days := []time.Time{time.Date(2027, 1, 14, 0, 0, 0, 0, time.UTC), time.Date(2027, 3, 28, 0, 0, 0, 0, time.UTC), time.Date(2027, 10, 31, 0, 0, 0, 0, time.UTC)}
	for _, schedule := range schedules {
		for _, day := range days {
			for _, situation := range situations {
				for _, fromCron := range []bool{false, true} {
					p := newPast(schedule, fromCron, schedule.Next(day).Add(65*time.Second))
					situation.setUp(p)
					p.wantFault(t, situation.name, situation.want)
				}
			}
		}
	}
}

func TestCronMayRunADailyJobAtAnyTimeOfTheDay(t *testing.T) {
	daily, noon := zoned(t, "day", "Europe/Berlin"), time.Date(2027, 1, 14, 11, 0, 0, 0, time.UTC)
	for _, tt := range []struct {
		name, want string
		fromCron   bool
		setUp      func(p *past)
	}{
		{"not yet today", "", true, func(p *past) { p.ran(-1, lease.Succeeded) }},
		{"not yet today, by a scheduler", "overdue", false, func(p *past) { p.ran(-1, lease.Succeeded) }},
		{"paused yesterday afternoon", "", true, func(p *past) {
			p.ran(-2, lease.Succeeded)
			p.paused(p.tick(-1).Add(14*time.Hour), p.tick(-1).Add(16*time.Hour))
		}},
	} {
		p := newPast(daily, tt.fromCron, noon)
		tt.setUp(p)
		p.wantFault(t, tt.name, tt.want)
	}
}
