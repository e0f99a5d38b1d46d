package runs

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

// OncePerPeriod returns the feature for --once-per. It runs the period in which the process
// started, once among all candidates.
func OncePerPeriod(schedule calendar.Schedule, runner Runner) election.Feature {
	tick := schedule.Period(runner.Started)
	return &oncePer{
		period:    Period{Key: PeriodKey(tick), Runner: runner},
		periodEnd: schedule.Next(tick),
		schedule:  schedule,
	}
}

type oncePer struct {
	election.Base
	period    Period
	periodEnd time.Time
	schedule  calendar.Schedule
	// firstCandidate is the ID of the process's first Election. Later ones come from --rejoin
	// or --retries.
	firstCandidate string
	retry          RetryWait
}

// Waiting gives up if the period is settled, if the Lease is paused, or if the period ends.
func (o *oncePer) Waiting(v election.View) election.Advice {
	if o.firstCandidate == "" {
		o.firstCandidate = v.Candidate
	}
	periods := Periods(v.Record)
	run, _ := runList{Runs: periods}.lookUp(o.period.Key)
	advice := o.period.Advise(v, periods)
	if settled, ok := errors.AsType[SettledError](advice.GiveUp); ok {
		return election.Advice{GiveUp: o.explainSettled(v, settled)}
	}
	// A pause skips the run, but only once the Lease has no holder that may yet settle the period.
	if v.Paused() && v.Now.Mono >= v.ExpiresAt() {
		return election.Advice{GiveUp: v.Busy()}
	}
	if v.Now.Wall.Before(o.periodEnd) {
		if due := o.retry.Until(v, o.period.Runner, run); v.Now.Mono < due {
			return AdviseToWait(min(due, v.At(o.periodEnd)))
		}
		advice.AskAgain = v.At(o.periodEnd)
		if v.Paused() {
			advice.AskAgain = min(advice.AskAgain, v.ExpiresAt())
		}
		return advice
	}
	if run.AwaitsRetry() {
		run.RetryAt = 0 // The next tick has come.
		return election.Advice{GiveUp: SettledError{Run: run}}
	}

	// The period is over. That ends a wait, but a process that started in its last moment still runs.
	if v.RequestErr != nil {
		return v.RetryFor(0)
	}
	if o.hasWaited(v) {
		return election.Advice{GiveUp: fmt.Errorf("%w: the period from %s ended while waiting for Lease %q",
			election.ErrBusy, o.period.Key, v.Name)}
	}
	return advice
}

func (o *oncePer) hasWaited(v election.View) bool {
	hasRejoined := v.Candidate != o.firstCandidate
	isSlow := v.Now.Mono.Sub(v.Began) >= v.Timing.Lease
	return v.WasHeld || hasRejoined || isSlow
}

// Acquiring marks the period as started.
func (o *oncePer) Acquiring(v election.View, term *lease.TermInfo, annotations lease.Annotations) {
	o.period.Acquiring(v, term, annotations)
}

// explainSettled returns a [FutureError] instead of the SettledError if a wrong clock is the cause.
func (o *oncePer) explainSettled(v election.View, settled SettledError) error {
	if settled.Run.Key == o.period.Key {
		return settled
	}
	future := o.futurePeriods(v)
	if slices.Contains(future, settled.Run.Key) {
		return FutureError{Lease: v.Name, Keys: future}
	}
	return settled
}

// futurePeriods leaves out the next period, to allow for a clock that is only a little ahead.
func (o *oncePer) futurePeriods(v election.View) (keys []string) {
	nextTick := o.schedule.Next(o.schedule.Period(v.Now.Wall))
	for _, run := range Periods(v.Record) {
		tick, valid := run.Tick()
		if valid && tick.After(nextTick) {
			keys = append(keys, PeriodKey(tick))
		}
	}
	return keys
}

// A FutureError ends an Election whose period counts as settled only because the Lease has a run
// for a period in the future.
type FutureError struct {
	Lease string
	// Keys are the periods that are more than one period ahead of this host's clock.
	Keys []string
}

func (e FutureError) Error() string {
	var commands []string
	for _, key := range e.Keys {
		commands = append(commands, "leaderexec forget "+e.Lease+" "+key)
	}
	return fmt.Sprintf("this period has not run, and is skipped because Lease %q has a run for %s, "+
		"which is in the future; check the clocks, and if that run's was wrong, use: %s",
		e.Lease, e.Keys[0], strings.Join(commands, "; "))
}
