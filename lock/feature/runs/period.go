package runs

import (
	"cmp"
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
func OncePerPeriod(schedule calendar.Schedule, runner Runner) election.Feature {
	begins := schedule.Period(runner.Started)
	return &oncePer{Period: Period{Key: PeriodKey(begins), Runner: runner}, schedule: schedule, ends: schedule.Next(begins)}
}

type oncePer struct {
	Period
	schedule calendar.Schedule
	ends     time.Time
	// firstCandidate is the ID of the process's first Election. Later ones come from --rejoin.
	firstCandidate string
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
func (o *oncePer) futureOf(v election.View) (keys []string) {
	next := o.schedule.Next(o.schedule.Period(v.Now.Wall))
	for _, run := range Periods(v.Record) {
		if tick, err := time.Parse(time.RFC3339, run.Key); err == nil && tick.After(next) {
			keys = append(keys, PeriodKey(tick))
		}
	}
	return keys
}

func (o *oncePer) Waiting(v election.View) election.Advice {
	o.firstCandidate = cmp.Or(o.firstCandidate, v.Candidate)
	advice := o.Judge(v, Periods(v.Record))
	if settled, ok := errors.AsType[SettledError](advice.GiveUp); ok && settled.Run.Key != o.Key {
		if future := o.futureOf(v); slices.Contains(future, settled.Run.Key) {
			return election.Advice{GiveUp: FutureError{v.Name, future}}
		}
	}
	switch left := o.ends.Sub(v.Now.Wall); {
	case advice.GiveUp != nil:
	case v.Paused() && v.Now.Mono >= v.ExpiresAt():
		return election.Advice{GiveUp: v.Busy()}
	case left > 0:
		if advice.AskAgain = v.Now.Mono.Add(left); v.Paused() {
			advice.AskAgain = min(advice.AskAgain, v.ExpiresAt())
		}
	case v.Trouble != nil:
		return v.RetryFor(0)
	case v.Waited || v.Candidate != o.firstCandidate || v.Now.Mono.Sub(v.Began) >= v.Timing.Lease:
		// Only a wait is cut short: a start in the period's last moment still runs.
		return election.Advice{GiveUp: fmt.Errorf("%w: the period from %s ended while waiting for Lease %q", election.ErrBusy, o.Key, v.Name)}
	}
	return advice
}

// A Period is one candidate's try at one key of the periods note.
type Period struct {
	election.Base
	Key    string
	Runner Runner
}

// Judge gives up if this period or a later one of the given runs is settled.
func (p Period) Judge(v election.View, runs []Run) (advice election.Advice) {
	for _, run := range runs {
		if run.Key < p.Key {
			continue
		}
		// Before the oldest that is remembered, there is no telling whether a period ran.
		if forgotten := len(runs) >= listedPeriods && p.Key < runs[0].Key; forgotten || p.Runner.Rerun.settles(run) {
			return election.Advice{GiveUp: SettledError{Run: run}}
		}
		if advice.Amend == nil {
			advice = closeAbandoned(v, run)
		}
	}
	return advice
}

// Acquiring marks the period as started.
func (p Period) Acquiring(v election.View, term *lease.TermNote, notes lease.Notes) {
	start(notes, periodsNote, listedPeriods, term, Run{Key: p.Key, At: v.Now.Wall.Unix(), By: p.Runner.Identity, Job: p.Runner.Job})
}
