package lock

import (
	"fmt"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/internal/lease"
)

// PeriodKey is the key of the period that begins with a tick. Keys sort as their ticks do.
func PeriodKey(tick time.Time) string { return tick.UTC().Format(time.RFC3339) }

// OncePer runs once in the period that includes start. Periods are counted
// from the Unix epoch, and last whole seconds.
func OncePer(period time.Duration, start time.Time, runner string, rerun Rerun) Policy {
	return OncePerPeriod(calendar.Every(period), start, runner, rerun)
}

// OncePerPeriod runs once in the period of a schedule to which start belongs.
func OncePerPeriod(schedule calendar.Schedule, start time.Time, runner string, rerun Rerun) Policy {
	begins := schedule.Period(start)
	return oncePer{period: period{PeriodKey(begins), runner, rerun}, ends: schedule.Next(begins)}
}

type oncePer struct {
	period
	ends time.Time
}

func (o oncePer) Decide(v View) Verdict {
	verdict := o.judge(v, v.Record.Periods())
	switch left := o.ends.Sub(v.Now.Wall); {
	case verdict.GiveUp != nil:
	case left > 0:
		verdict.AskAgain = v.Now.Mono.Add(left)
	case v.Trouble != nil:
		return outlast(v, 0)
	case v.Waited || v.Now.Mono.Sub(v.Began) >= v.Timing.Lease:
		// Only a wait is cut short: a start in the period's last moment still runs.
		return Verdict{GiveUp: fmt.Errorf("%w: the period from %s ended while waiting for Lease %q", ErrBusy, o.key, v.Name)}
	}
	return verdict
}

// A period is one candidate's try at one key of the periods note.
type period once

// judge gives up if this period or a later one of the given runs is settled.
func (p period) judge(v View, runs []Run) (verdict Verdict) {
	for _, run := range runs {
		if run.Key < p.key {
			continue
		}
		// Before the oldest that is remembered, there is no telling whether a period ran.
		if forgotten := len(runs) >= rememberedPeriods && p.key < runs[0].Key; forgotten || p.rerun.settles(run.Result) {
			return Verdict{GiveUp: SettledError{Run: run}}
		}
		if verdict.Amend == nil {
			verdict = closeAbandoned(v, run)
		}
	}
	return verdict
}

func (p period) Annotate(v View, term *Term, notes Notes) {
	term.Once = true
	startRun(notes, lease.PeriodsNote, rememberedPeriods, Run{Key: p.key, At: v.Now.Wall.Unix(), By: p.runner, Nonce: term.Nonce})
}
