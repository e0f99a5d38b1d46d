package schedule

import (
	"slices"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// overdueAfter allows time for a dead holder's Lease to expire, and for clocks that differ.
const overdueAfter = time.Minute

// A Forecast is a Lease's schedule, rebuilt from its annotations by a process that is not a candidate,
// such as "leaderexec status".
type Forecast struct {
	calendar.Schedule
	record lease.Record
	stored storedSchedule
}

// ForecastOf returns false if the Lease has no schedule, or if this host computes other ticks from it
// than the candidate that stored it.
func ForecastOf(r lease.Record) (Forecast, bool) {
	stored := scheduleAnnotation.Read(r.Annotations)
	if stored.Text == "" {
		return Forecast{}, false
	}
	schedule, known := calendar.Restore(stored.Text, r.Name, stored.since(), stored.Hash)
	return Forecast{Schedule: schedule, record: r, stored: stored}, known
}

// delay limits the stored value, since anyone may have written it.
func (f Forecast) delay() time.Duration {
	millis := min(max(f.stored.DelayMillis, 0), MaxJitter.Milliseconds())
	return time.Duration(millis) * time.Millisecond
}

// NextRun returns when the next run starts, or the zero time during a pause that has no end.
func (f Forecast) NextRun(wall time.Time) time.Time {
	lastPause := pause.Of(f.record)
	if !lastPause.InForce(wall) {
		return f.NextStart(wall, f.delay())
	}
	if lastPause.End().IsZero() {
		return time.Time{}
	}
	return f.NextStart(lastPause.End(), f.delay())
}

// Runs returns the Lease's periods, oldest first. It leaves out those from a clock that was far
// ahead, which would otherwise hide every failure until their time has come.
func (f Forecast) Runs(wall time.Time) []runs.Run {
	lastPlausible := runs.PeriodKey(f.Next(wall.Add(overdueAfter)))
	return slices.DeleteFunc(runs.Periods(f.record), func(run runs.Run) bool { return run.Key > lastPlausible })
}

// HasScheduler reports whether the candidates wait for the ticks themselves, and so can be triggered.
func (f Forecast) HasScheduler() bool { return f.stored.Scheduled }

// A Gap is a series of ticks that have had no run.
type Gap struct {
	First, Last time.Time
	// Before is the run that precedes them.
	Before runs.Run
}

// LastGap returns the ticks between the last two runs, if there are any.
func (f Forecast) LastGap(wall time.Time) (_ Gap, found bool) {
	periods := lease.Newest(f.Runs(wall), 2)
	if len(periods) < 2 {
		return Gap{}, false
	}
	before, beforeIsValid := periods[0].Tick()
	after, afterIsValid := periods[1].Tick()
	if !beforeIsValid || !afterIsValid {
		return Gap{}, false
	}
	gap := Gap{First: f.Next(before), Last: f.Latest(after.Add(-time.Second)), Before: periods[0]}
	isOfThisSchedule := gap.First.Unix() > f.stored.Since
	return gap, isOfThisSchedule && !gap.First.After(gap.Last)
}

// Overdue returns the latest tick whose run should have started by now, and whether it has not.
func (f Forecast) Overdue(wall time.Time) (tick time.Time, overdue bool) {
	return f.OverdueSince(wall, wall)
}

// OverdueSince is like Overdue, but ignores the ticks that were not yet late at an earlier time.
func (f Forecast) OverdueSince(earlier, wall time.Time) (tick time.Time, overdue bool) {
	tick, skippedByPause := f.lastExpectedTick(earlier)
	predatesSchedule := tick.Unix() <= f.stored.Since
	if skippedByPause || predatesSchedule {
		return tick, false
	}
	periods := f.Runs(wall)
	hasStarted := len(periods) > 0 && periods[len(periods)-1].Key >= runs.PeriodKey(tick)
	return tick, !hasStarted
}

func (f Forecast) lastExpectedTick(wall time.Time) (tick time.Time, skippedByPause bool) {
	lastPause := pause.Of(f.record)
	latest := f.Latest(wall.Add(-f.delay() - overdueAfter))
	startsAtTick := f.stored.Scheduled || f.HasFields()
	if startsAtTick {
		return latest, lastPause.Skips(latest.Add(f.delay()))
	}
	// Cron may start "--once-per day" at any time of that day. So the day must be over, and a pause
	// in any part of it may have skipped the run.
	previous := f.Latest(latest.Add(-time.Second))
	return previous, lastPause.Overlaps(previous, latest)
}
