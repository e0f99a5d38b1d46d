// Package schedule runs each tick of a calendar once among all candidates.
package schedule

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/internal/clock"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// LookEvery is how often to look at the wall clock. A timer does not notice a suspend, or a clock that is set.
const LookEvery = time.Second

// ErrNoTick ends an Election whose tick is too old to catch up, or not due after all.
var ErrNoTick = errors.New("no tick is due")

// ErrPaused ends an Election whose tick is skipped for a pause.
var ErrPaused = errors.New("the Lease has been paused")

// MaxJitter bounds the Delay.
const MaxJitter = 24 * time.Hour

// Options describe one candidate for the ticks of a schedule.
type Options struct {
	Schedule calendar.Schedule
	runs.Runner
	// CatchUp is the greatest age at which a missed tick is still run.
	CatchUp time.Duration
	// Delay is how long after each tick its run starts.
	Delay time.Duration
	// Crontab is the --lease of the crontab that has the job, if one has.
	Crontab string
	// Warn hears of ticks that are skipped, and of other schedules. Complain hears of other jobs. Neither may block.
	Warn, Complain func(string)
}

// A Scheduler is the feature that runs each tick of a schedule once. Make its
// Registration, and then one Election whenever a tick is Due, each followed by Ended.
//
// An Election goes on to later ticks as they come. A new one would have to watch
// a dead holder anew, and with ticks closer than the Lease's duration none would see it expire.
type Scheduler struct {
	election.Base
	options   Options
	agreement agreement
	// Ticks up to done need nothing more, and those up to reported have a run or a warning.
	done, reported time.Time
	// idleSince is when this candidate started, or its last run ended.
	idleSince time.Time
	// claimed is the tick of the last acquiring write, and tried that of the last term.
	claimed, tried time.Time
	sought         sought
	// rival is the latest run of another job that has been reported.
	rival runs.Run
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

// New returns the one for one process.
func New(o Options) *Scheduler {
	o.Started = o.behind(o.Started)
	return &Scheduler{
		options: o, agreement: agreement{schedule: o.Schedule, since: o.Started, pace: pace{true, o.Delay.Milliseconds()}, crontab: o.Crontab, warn: o.Warn},
		done: o.Started, reported: o.Started, idleSince: o.Started,
	}
}

// behind gives the time by which a Scheduler goes: the wall clock's, less the Delay.
func (o Options) behind(wall time.Time) time.Time { return wall.Round(0).Add(-o.Delay) }

// Delay is the one that it was made with.
func (s *Scheduler) Delay() time.Duration { return s.options.Delay }

// Schedule is the one that it was made with.
func (s *Scheduler) Schedule() calendar.Schedule { return s.options.Schedule }

// Since is when the schedule came into use, as far as is known. Do not ask during an Election.
func (s *Scheduler) Since() time.Time { return s.agreement.since }

// Tick is that of the present or last term.
func (s *Scheduler) Tick() time.Time { return s.claimed }

// Registration records the schedule on the Lease, unless that has it already. Only
// then can a tick from before the start have been missed.
func (s *Scheduler) Registration() edit.Edit {
	return func(v election.View) edit.Step {
		o := s.options
		if other := s.agreement.read(v); s.agreement.sameWords(other) {
			o.Warn(s.agreement.blameZoneData(v))
		} else if other != "" {
			o.Warn(fmt.Sprintf("the schedule of Lease %q changes from %q to %q, so nothing is caught up; "+
				"candidates that still have the old one run its ticks too", v.Name, other, o.Schedule))
		}
		stored := lease.ReadNote[timetable](v.Record.Notes, noteName)
		if !s.agreement.agreed || !v.Record.Exists() || stored.pace != s.agreement.pace || stored.Crontab != o.Crontab {
			return edit.Step{Amend: s.conflictOverName(v, stored.Crontab).And(s.agreement.write), Creates: true}
		}
		s.reported = s.Since()
		if !o.Schedule.Period(o.Started).After(o.Started) {
			s.done = s.Since()
		}
		return edit.Finish(nil)
	}
}

// Due returns when to hold the next Election. If that is yet to come, ask again then, or once the clock has been set back.
func (s *Scheduler) Due(wall time.Time) time.Time {
	return s.dueTick(s.options.behind(wall)).Add(s.options.Delay)
}

func (s *Scheduler) dueTick(wall time.Time) time.Time {
	if wall.Before(s.done) {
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
	if _, settled := errors.AsType[runs.SettledError](err); outcome.Result != lease.NotRun || outcome.Reason != "" && outcome.Reason != lease.Lost {
		tick, s.tried, s.idleSince = s.claimed, s.claimed, s.options.behind(wall)
	} else if !settled && !errors.Is(err, ErrNoTick) && !errors.Is(err, ErrPaused) {
		return tick, true
	}
	if tick.After(s.done) {
		s.done = tick
	}
	return tick, false
}

// Waiting implements [election.Feature].
func (s *Scheduler) Waiting(v election.View) election.Advice {
	s.agreement.Waiting(v)
	wall, sought := s.options.behind(v.Now.Wall), &s.sought
	if wall.Before(sought.tick) || !wall.Before(sought.next) {
		tick := s.dueTick(wall)
		if tick.After(wall) {
			return election.Advice{GiveUp: ErrNoTick}
		}
		s.seek(v, tick)
	}
	list, p := runs.Periods(v.Record), s.period()
	if len(list) > 0 && list[0].Key <= p.Key {
		// The list goes back as far as this tick, so a later tick from a wrong clock or another schedule need not settle it.
		list = slices.DeleteFunc(list, func(run runs.Run) bool { return run.Key != p.Key })
	}
	advice := p.Judge(v, list)
	running := len(list) > 0 && list[0].Key == p.Key && list[0].Result == lease.Started
	// Those who only wait to see another's run of this tick end need no place in the queue.
	ineligible := election.Eligibility{Level: election.Ineligible}
	if running && v.Held() {
		advice.Eligibility = ineligible
	}
	switch settled, isSettled := errors.AsType[runs.SettledError](advice.GiveUp); {
	case isSettled:
		s.reportSkipped(v, sought.tick)
		if conflict := s.conflictOverTick(v, settled.Run); conflict != nil {
			advice = election.Advice{Amend: conflict, Eligibility: ineligible}
		}
	case s.paused(v, len(list) > 0 && list[0].Key == p.Key):
		s.reported = sought.tick
		if !s.awaitsExpiry(v, running) {
			return election.Advice{GiveUp: ErrPaused}
		}
		advice = election.Advice{Eligibility: ineligible, FreeIfExpired: true}
	case s.tooOld(v, running):
		s.reportSkipped(v, sought.next)
		return election.Advice{GiveUp: ErrNoTick}
	}
	advice.AskAgain = v.Now.Mono.Add(min(sought.next.Sub(wall), LookEvery))
	return advice
}

// paused skips each tick of a pause. One that has had a run may be taken up afterwards.
func (s *Scheduler) paused(v election.View, hasRun bool) bool {
	return v.Paused() || !hasRun && pause.Of(v.Record).Skips(s.sought.tick.Add(s.options.Delay))
}

// awaitsExpiry reports whether to keep watching the holder during a tick that a pause skips.
// If the holder is dead, the next Election would otherwise have to wait for its whole duration again.
func (s *Scheduler) awaitsExpiry(v election.View, running bool) bool {
	seenAlive := v.Renewed && v.ChangedAt > s.sought.foundAt
	return v.Record.Exists() && v.Tenure > 0 && (running || !seenAlive)
}

func (s *Scheduler) seek(v election.View, tick time.Time) {
	s.sought = sought{
		tick: tick, next: s.options.Schedule.Next(tick), foundAt: v.Now.Mono,
		missed: tick.Before(s.idleSince) || s.options.behind(v.Now.Wall).Sub(tick) > v.Timing.Lease,
	}
}

func (s *Scheduler) period() runs.Period {
	return runs.Period{Key: runs.PeriodKey(s.sought.tick), Runner: s.options.Runner}
}

// tooOld applies the limit on catching up, but not while the Lease is held: only a candidate that stays sees it expire.
func (s *Scheduler) tooOld(v election.View, running bool) bool {
	sought := &s.sought
	sought.begun = sought.begun || running && (!sought.missed || v.Now.Mono < v.LiveUntil())
	sought.missed = sought.missed || v.Hold() == election.OthersHold && v.Held() || v.Waited && v.Renewed && v.ChangedAt > sought.foundAt
	age := s.options.behind(v.Now.Wall).Sub(sought.tick)
	late := age
	if v.Tenure > 0 {
		late = min(age, v.Now.Mono.Sub(v.FreeAt())) // Otherwise every tick would be skipped while a dead holder's Lease expires.
	}
	return !sought.begun && !v.Held() && (v.Known || v.Trouble != nil) && age > s.options.CatchUp && (sought.missed || late > v.Timing.Lease)
}

// Acquiring implements [election.Feature].
func (s *Scheduler) Acquiring(v election.View, term *lease.TermNote, notes lease.Notes) {
	s.claimed = s.sought.tick
	s.conflictOverLease(v).Apply(notes)
	s.period().Acquiring(v, term, notes)
	if notes[noteName] == "" {
		s.agreement.write(notes) // Another candidate's schedule is left in place: it was written by whoever started last.
	}
	s.reportSkipped(v, s.claimed)
}

// reportSkipped warns of the ticks before the given one that have had no run.
func (s *Scheduler) reportSkipped(v election.View, before time.Time) {
	schedule, list := s.options.Schedule, runs.Periods(v.Record)
	for i, run := range list {
		// Those before the oldest that is remembered may have run.
		if tick, err := time.Parse(time.RFC3339, run.Key); err == nil && tick.After(s.reported) && (tick.Before(before) || i == 0 && len(list) > 1) {
			if s.reported = tick; tick.Before(before) && !tick.Equal(s.tried) && (run.Result == lease.Started || run.Result == lease.Interrupted) {
				s.options.Warn(fmt.Sprintf("the run of %s was cut short on %s, and is not taken up: a later one is due", run.Key, run.By))
			}
		}
	}
	if end := s.options.behind(pause.Of(v.Record).End()); end.After(s.reported) && end.Before(before) {
		s.reported = end
	}
	first, last := schedule.Next(s.reported), schedule.Latest(before.Add(-time.Second))
	if first.After(last) {
		return
	}
	which, why := "the tick of "+runs.PeriodKey(last)+" was missed, and is", "a later one is due"
	if first.Before(last) {
		which = fmt.Sprintf("the ticks from %s to %s were missed, and are", runs.PeriodKey(first), runs.PeriodKey(last))
	}
	if !v.Known {
		which, why = "the Lease cannot be read, so the tick of "+runs.PeriodKey(last)+" is", "it is older than --catch-up"
	} else if last.Equal(s.sought.tick) {
		why = "--catch-up has passed"
	}
	s.reported = last
	s.options.Warn(which + " skipped: " + why)
}
