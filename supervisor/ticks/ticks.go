// Package ticks repeats the attempt for each tick of a schedule.
package ticks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/lock/runs"
	"leaderexec/lock/schedule"
	"leaderexec/supervisor"
)

// PeriodVariable tells the job which tick it runs for.
func PeriodVariable(schedule calendar.Schedule, tick func() time.Time) func(election.Holding) []string {
	return func(election.Holding) []string {
		return []string{"LEADER_PERIOD=" + runs.PeriodKey(tick()), "LEADER_PERIOD_LOCAL=" + schedule.Format(tick())}
	}
}

// OtherCommand returns an error if a period was settled by a run of another command than the one with the given sums.
func OtherCommand(run runs.Run, sums string) error {
	if run.Command == "" || slices.ContainsFunc(strings.Fields(run.Command), func(sum string) bool { return strings.Contains(sums, sum) }) {
		return nil
	}
	return fmt.Errorf("this command has not run for %s: %s ran a different command for that period on the same Lease; "+
		"give each job its own --lease, and every candidate of one job the same words", run.Key, cmp.Or(run.By, "another candidate"))
}

// Attempts makes the attempt whenever a tick is due, until leaderexec is told to
// finish. The scheduler must be among the Plan's policies.
func Attempts(attempt supervisor.Attempt, plan *supervisor.Plan, scheduler *schedule.Scheduler) supervisor.Attempt {
	return func(first ...election.Hooks) supervisor.Result {
		ticks := &ticker{plan: plan, scheduler: scheduler}
		ticks.publish()
		registered, err := plan.Edit(plan.Election.Elector.Names()[0], supervisor.Forever, scheduler.Registration())
		if err != nil {
			return supervisor.ResultOf(err)
		}
		plan.Observers.Publish(supervisor.Event{Kind: supervisor.LeaseSeen, Lease: registered.Name, Record: registered.Record, LiveUntil: registered.LiveUntil()})
		ticks.publish()
		for pause := time.Duration(0); ; {
			if err := plan.Interruptible(func(ctx context.Context) error { return ticks.await(ctx, pause) }); err != nil {
				return supervisor.ResultOf(err)
			}
			result := attempt(first...)
			leaving := result.DismissedBy != 0 || result.MustExit()
			if !leaving || result.Run == lease.Succeeded || result.Run == lease.Failed {
				pause = ticks.conclude(result)
			}
			if leaving {
				return result
			}
		}
	}
}

// A ticker waits for ticks, and says how each has gone.
type ticker struct {
	plan      *supervisor.Plan
	scheduler *schedule.Scheduler
	// ahead is set while ticks are settled by a run that lies in the future.
	ahead bool
	// otherCommand is the sum of the last other command that was reported.
	otherCommand string
}

func (t *ticker) publish() {
	t.plan.Observers.Publish(supervisor.Event{Kind: supervisor.Scheduled, Schedule: t.scheduler.Schedule(), Since: t.scheduler.Since()})
}

// await returns once the pause is over and a tick is due.
func (t *ticker) await(ctx context.Context, pause time.Duration) error {
	for idle := false; ; idle = true {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		now := time.Now()
		tick := t.scheduler.Due(now)
		if !tick.After(now) {
			return nil
		}
		if !idle {
			t.plan.Observers.Publish(supervisor.Event{Kind: supervisor.TroubleChanged})
		}
		pause = min(time.Until(tick), schedule.LookEvery)
	}
}

// conclude returns how long to wait before trying again.
func (t *ticker) conclude(result supervisor.Result) time.Duration {
	log, now, schedule := t.plan.Log, time.Now(), t.scheduler.Schedule()
	tick, open := t.scheduler.Ended(now, result.Outcome(), result.Err)
	key, next := runs.PeriodKey(tick), schedule.Format(t.scheduler.Due(now))
	settled, isSettled := errors.AsType[runs.SettledError](result.Err)
	wasAhead, otherCommand := t.ahead, OtherCommand(settled.Run, t.scheduler.Command())
	t.ahead = isSettled && settled.Run.Key > runs.PeriodKey(now)
	switch {
	case open && result.Err != nil:
		log.Error().Msgf("%v; trying again", result.Err)
		return min(t.plan.Election.Timing.Lease, schedule.Next(now).Sub(now))
	case open:
		return 0 // The term was lost before its job could start.
	case t.ahead && !wasAhead:
		log.Error().Str("next", next).Msgf(`ticks count as done until %s, which has run already; check the clocks, and if one was wrong, `+
			`use "leaderexec forget" on each period in the future that "leaderexec status" lists`, settled.Run.Key)
	case otherCommand != nil && settled.Run.Command != t.otherCommand:
		t.otherCommand = settled.Run.Command
		log.Error().Str("next", next).Msg(otherCommand.Error())
	case settled.Deadly():
		log.Error().Str("next", next).Msg(settled.Error())
	case isSettled:
		log.Info().Str("next", next).Msgf("nothing to run: %v", settled)
	case result.Reason == "":
		log.Info().Str("next", next).Msg("nothing to run")
	case result.Run == lease.Succeeded:
		log.Info().Str("next", next).Msgf("the run of %s succeeded", key)
	case result.Run == lease.NotRun:
		log.Error().Str("next", next).Msgf("the run of %s could not start here, and is left to other candidates", key)
	case result.Run == lease.Failed:
		log.Error().Str("next", next).Msgf("the run of %s failed with status %d", key, result.Exit)
	default:
		log.Error().Str("next", next).Msgf("the run of %s was cut short (%s); this candidate does not try it again", key, result.Reason)
	}
	return 0
}
