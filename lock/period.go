package lock

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// PeriodKey is the key of the period that begins with a tick. Keys sort as their ticks do.
func PeriodKey(tick time.Time) string { return tick.UTC().Format(time.RFC3339) }

// OncePerPeriod runs once in the period of a schedule in which the runner started.
func OncePerPeriod(schedule calendar.Schedule, runner Runner) Policy {
	begins := schedule.Period(runner.Started)
	return oncePer{period: period{PeriodKey(begins), runner}, schedule: schedule, ends: schedule.Next(begins)}
}

type oncePer struct {
	period
	schedule calendar.Schedule
	ends     time.Time
}

// A FutureError ends the Election of a period that counts as settled only because of one that is yet to come.
type FutureError struct {
	Lease string
	// Keys are the periods that are more than one ahead of this clock.
	Keys []string
}

func (e FutureError) Error() string {
	var lines []string
	for _, key := range e.Keys {
		lines = append(lines, "leaderexec forget "+e.Lease+" "+key)
	}
	return fmt.Sprintf("this period has not run, and is skipped because Lease %q has a run for %s, which is in the future; "+
		"check the clocks, and if that run's was wrong, use: %s", e.Lease, e.Keys[0], strings.Join(lines, "; "))
}

// futureOf allows for a clock that is ahead by less than a period.
func (o oncePer) futureOf(v View) (keys []string) {
	next := o.schedule.Next(o.schedule.Period(v.Now.Wall))
	for _, run := range v.Record.Periods() {
		if tick, err := time.Parse(time.RFC3339, run.Key); err == nil && tick.After(next) {
			keys = append(keys, PeriodKey(tick))
		}
	}
	return keys
}

func (o oncePer) Decide(v View) Verdict {
	verdict := o.judge(v, v.Record.Periods())
	if settled, ok := errors.AsType[SettledError](verdict.GiveUp); ok && settled.Run.Key != o.key {
		if future := o.futureOf(v); slices.Contains(future, settled.Run.Key) {
			return Verdict{GiveUp: FutureError{v.Name, future}}
		}
	}
	switch left := o.ends.Sub(v.Now.Wall); {
	case verdict.GiveUp != nil:
	case left > 0:
		verdict.AskAgain = v.Now.Mono.Add(left)
	case v.Trouble != nil:
		return outlast(v, 0)
	case v.Waited || v.Now.Mono.Sub(v.Began) >= v.Timing.Lease:
		// Only a wait is cut short: a start in the period's last moment still runs.
		return Verdict{GiveUp: fmt.Errorf("%w: the period from %s ended while waiting for Lease %q", election.ErrBusy, o.key, v.Name)}
	}
	return verdict
}

// A period is one candidate's try at one key of the periods note.
type period struct {
	key    string
	runner Runner
}

// judge gives up if this period or a later one of the given runs is settled.
func (p period) judge(v View, runs []lease.Run) (verdict Verdict) {
	for _, run := range runs {
		if run.Key < p.key {
			continue
		}
		// Before the oldest that is remembered, there is no telling whether a period ran.
		if forgotten := len(runs) >= rememberedPeriods && p.key < runs[0].Key; forgotten || p.runner.Rerun.settles(run) {
			return Verdict{GiveUp: SettledError{Run: run}}
		}
		if verdict.Amend == nil {
			verdict = closeAbandoned(v, run)
		}
	}
	return verdict
}

func (p period) Annotate(v View, term *lease.TermNote, notes lease.Notes) {
	term.Once = true
	startRun(notes, lease.PeriodsNote, rememberedPeriods, lease.Run{
		Key: p.key, At: v.Now.Wall.Unix(), By: p.runner.Identity, Command: p.runner.Command, Nonce: term.Nonce,
	})
}
