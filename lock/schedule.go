package lock

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// LookEvery is how often to look at the wall clock. A timer does not notice a suspend, or a clock that is set.
const LookEvery = time.Second

// ErrNoTick ends an Election whose tick is too old to catch up, or not due after all.
var ErrNoTick = errors.New("no tick is due")

// ScheduleOptions describe one candidate for the ticks of a schedule.
type ScheduleOptions struct {
	Schedule calendar.Schedule
	Runner
	// CatchUp is the greatest age at which a missed tick is still run.
	CatchUp time.Duration
	// Warn hears of ticks that are skipped, and of other schedules. It must not block.
	Warn func(string)
}

// A Scheduler is the Policy that runs each tick of a schedule once. Make its
// Registration, and then one Election whenever a tick is Due, each followed by Ended.
//
// An Election goes on to later ticks as they come. A new one would have to watch
// a dead holder anew, and with ticks closer than the Lease's duration none would see it expire.
type Scheduler struct {
	options   ScheduleOptions
	agreement agreement
	// Ticks up to done need nothing more, and those up to reported have a run or a warning.
	done, reported time.Time
	// idleSince is when this candidate started, or its last run ended.
	idleSince time.Time
	// claimed is the tick of the last acquiring write, and tried that of the last term.
	claimed, tried time.Time
	sought         sought
}

// sought is the tick that the present Election is for.
type sought struct {
	tick, next time.Time
	foundAt    clock.Instant
	// missed is set if it came while this candidate was away, or someone had the Lease.
	missed bool
	// begun is set once its run has been seen alive. That is taken up at any age.
	begun bool
}

// NewScheduler returns the Policy for one process.
func NewScheduler(o ScheduleOptions) *Scheduler {
	o.Started = o.Started.Round(0) // All that follows goes by the wall clock.
	return &Scheduler{
		options: o, agreement: agreement{schedule: o.Schedule, since: o.Started, warn: o.Warn},
		done: o.Started, reported: o.Started, idleSince: o.Started,
	}
}

// Schedule is the one that it was made with.
func (s *Scheduler) Schedule() calendar.Schedule { return s.options.Schedule }

// Command is its Runner's.
func (s *Scheduler) Command() string { return s.options.Command }

// Since is when the schedule came into use, as far as is known. Do not ask during an Election.
func (s *Scheduler) Since() time.Time { return s.agreement.since }

// Tick is that of the present or last term.
func (s *Scheduler) Tick() time.Time { return s.claimed }

// Registration records the schedule on the Lease, unless that has it already. Only
// then can a tick from before the start have been missed. It outlasts any failure that may pass.
func (s *Scheduler) Registration() *Edit {
	return &Edit{limit: math.MaxInt64, next: func(core election.View) election.Step {
		v, o := viewOf(core), s.options
		if other := s.agreement.read(v); s.agreement.sameWords(other) {
			o.Warn(s.agreement.blameZoneData(v))
		} else if other != "" {
			o.Warn(fmt.Sprintf("the schedule of Lease %q changes from %q to %q, so nothing is caught up; "+
				"candidates that still have the old one run its ticks too", v.Name, other, o.Schedule))
		}
		if !s.agreement.agreed || !v.Record.Exists() {
			return election.Step{Amend: s.agreement.write, Creates: true}
		}
		if s.reported = s.Since(); !o.Schedule.Period(o.Started).After(o.Started) {
			s.done = s.Since()
		}
		return finished
	}}
}

// Due returns the tick to hold an Election for. If it is yet to come, ask again then, and at LookEvery.
func (s *Scheduler) Due(wall time.Time) time.Time {
	if wall = wall.Round(0); wall.Before(s.done) {
		// The clock has been set back. The Lease knows which ticks have run.
		s.done, s.reported, s.idleSince = wall, wall, wall
	}
	if latest := s.options.Schedule.Latest(wall); latest.After(s.done) && !latest.Equal(s.tried) {
		return latest
	}
	return s.options.Schedule.Next(wall)
}

// Ended takes the Election's error, and its term's Outcome if it had one. It returns
// the tick, and whether that is still open for this candidate to try.
func (s *Scheduler) Ended(wall time.Time, outcome lease.Outcome, err error) (tick time.Time, open bool) {
	tick, s.sought = s.sought.tick, sought{}
	if _, settled := errors.AsType[SettledError](err); outcome.Result != lease.NotRun || outcome.Reason != "" && outcome.Reason != lease.Lost {
		tick, s.tried, s.idleSince = s.claimed, s.claimed, wall.Round(0)
	} else if !settled && !errors.Is(err, ErrNoTick) {
		return tick, true
	}
	if tick.After(s.done) {
		s.done = tick
	}
	return tick, false
}

// Decide implements [Policy].
func (s *Scheduler) Decide(v View) Verdict {
	s.agreement.Decide(v)
	wall, sought := v.Now.Wall.Round(0), &s.sought
	if wall.Before(sought.tick) || !wall.Before(sought.next) {
		tick := s.Due(wall)
		if tick.After(wall) {
			return Verdict{GiveUp: ErrNoTick}
		}
		s.seek(v, tick)
	}
	runs, p := v.Record.Periods(), s.period()
	if len(runs) > 0 && runs[0].Key <= p.key {
		// The memory reaches back to this tick, so a wrong clock's or another schedule's later one need not settle it.
		runs = slices.DeleteFunc(runs, func(run lease.Run) bool { return run.Key != p.key })
	}
	verdict := p.judge(v, runs)
	if verdict.GiveUp != nil {
		s.reportSkipped(v, sought.tick)
	} else if s.tooOld(v, len(runs) > 0 && runs[0].Key == p.key && runs[0].Result == lease.Started) {
		s.reportSkipped(v, sought.next)
		return Verdict{GiveUp: ErrNoTick}
	}
	verdict.AskAgain = v.Now.Mono.Add(min(sought.next.Sub(wall), LookEvery))
	return verdict
}

func (s *Scheduler) seek(v View, tick time.Time) {
	s.sought = sought{
		tick: tick, next: s.options.Schedule.Next(tick), foundAt: v.Now.Mono,
		missed: tick.Before(s.idleSince) || v.Now.Wall.Sub(tick) > v.Timing.Lease,
	}
}

func (s *Scheduler) period() period {
	return period{PeriodKey(s.sought.tick), s.options.Runner}
}

// tooOld applies the limit on catching up, but not while the Lease is held: only a candidate that stays sees it expire.
func (s *Scheduler) tooOld(v View, running bool) bool {
	sought := &s.sought
	sought.begun = sought.begun || running && (!sought.missed || v.Now.Mono < v.LiveUntil(v.Now))
	sought.missed = sought.missed || v.hold == anothersHold && v.Held() || v.Waited && v.Renewed && v.ChangedAt > sought.foundAt
	age := v.Now.Wall.Sub(sought.tick)
	late := age
	if v.Tenure > 0 {
		late = min(age, v.Now.Mono.Sub(v.FreeAt())) // Or a dead holder would have every tick skipped.
	}
	return !sought.begun && !v.Held() && (v.Known || v.Trouble != nil) && age > s.options.CatchUp && (sought.missed || late > v.Timing.Lease)
}

// Annotate implements [Policy].
func (s *Scheduler) Annotate(v View, term *lease.TermNote, notes lease.Notes) {
	s.claimed = s.sought.tick
	s.period().Annotate(v, term, notes)
	if notes[timetableNote] == "" {
		s.agreement.write(notes) // Another's stays: it is that of whoever started last.
	}
	s.reportSkipped(v, s.claimed)
}

// reportSkipped warns of the ticks before the given one that have had no run.
func (s *Scheduler) reportSkipped(v View, before time.Time) {
	schedule, runs := s.options.Schedule, v.Record.Periods()
	for i, run := range runs {
		// Those before the oldest that is remembered may have run.
		if tick, err := time.Parse(time.RFC3339, run.Key); err == nil && tick.After(s.reported) && (tick.Before(before) || i == 0 && len(runs) > 1) {
			s.reported = tick
		}
	}
	first, last := schedule.Next(s.reported), schedule.Latest(before.Add(-time.Second))
	if first.After(last) {
		return
	}
	which, why := "the tick of "+PeriodKey(last)+" was missed, and is", "a later one is due"
	if first.Before(last) {
		which = fmt.Sprintf("the ticks from %s to %s were missed, and are", PeriodKey(first), PeriodKey(last))
	}
	if !v.Known {
		which, why = "the Lease cannot be read, so the tick of "+PeriodKey(last)+" is", "it is older than --catch-up"
	} else if last.Equal(s.sought.tick) {
		why = "--catch-up has passed"
	}
	s.reported = last
	s.options.Warn(which + " skipped: " + why)
}
