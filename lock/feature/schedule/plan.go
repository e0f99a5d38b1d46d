package schedule

import (
	"hash/fnv"
	"slices"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// Delay is how late a Lease's ticks start, given the most that they may.
func Delay(name string, jitter time.Duration) time.Duration {
	sum := fnv.New64a()
	_, _ = sum.Write([]byte(name))
	return time.Duration(sum.Sum64()%uint64(jitter.Milliseconds()+1)) * time.Millisecond
}

// overdueAfter allows for a dead holder's Lease to expire, and for clocks that differ.
const overdueAfter = time.Minute

// A Plan is a Lease's schedule, as someone who is no candidate can know it.
type Plan struct {
	calendar.Schedule
	record lease.Record
	note   timetable
}

// PlanOf fails if the Lease has no schedule, or one whose ticks this host does not find alike.
func PlanOf(r lease.Record) (Plan, bool) {
	note := lease.ReadNote[timetable](r.Notes, noteName)
	if note.Text == "" {
		return Plan{}, false
	}
	schedule, known := calendar.Restore(note.Text, r.Name, time.Unix(note.Since, 0), note.Sum)
	return Plan{schedule, r, note}, known
}

func (p Plan) delay() time.Duration {
	return time.Duration(min(max(p.note.DelayMillis, 0), MaxJitter.Milliseconds())) * time.Millisecond
}

// NextRun is zero during a pause that has no end.
func (p Plan) NextRun(wall time.Time) time.Time {
	if paused := pause.Of(p.record); paused.InForce(wall) {
		if wall = paused.End(); wall.IsZero() {
			return wall
		}
	}
	return p.NextStart(wall, p.delay())
}

// Runs returns the Lease's periods, oldest first. It leaves out those from a clock
// that was far ahead, which would hide every failure until their time has come.
func (p Plan) Runs(wall time.Time) []runs.Run {
	next := runs.PeriodKey(p.Next(wall.Add(overdueAfter)))
	return slices.DeleteFunc(runs.Periods(p.record), func(run runs.Run) bool { return run.Key > next })
}

// Overdue returns the latest tick that should have started by now, and whether it has not.
func (p Plan) Overdue(wall time.Time) (tick time.Time, overdue bool) {
	paused := pause.Of(p.record)
	tick = p.Latest(wall.Add(-p.delay() - overdueAfter))
	excused := paused.Skips(tick.Add(p.delay()))
	if !p.note.Scheduled && !p.HasFields() {
		// Cron may start "--once-per day" at any time of that day, so the day must be over, and any pause in it is an excuse.
		end := tick
		tick = p.Latest(end.Add(-time.Second))
		excused = paused.Overlaps(tick, end)
	}
	periods := p.Runs(wall)
	ran := len(periods) > 0 && periods[len(periods)-1].Key >= runs.PeriodKey(tick)
	return tick, !ran && !excused && tick.Unix() > p.note.Since
}
