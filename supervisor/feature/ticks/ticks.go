// Package ticks repeats the attempt for each tick of a schedule.
package ticks

import (
	"cmp"
	"context"
	"errors"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/feature/trigger"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// PeriodVariable tells the job which tick it runs for.
func PeriodVariable(schedule calendar.Schedule, tick func() time.Time) func(election.Holding) []string {
	return func(election.Holding) []string {
		return []string{"LEADER_PERIOD=" + runs.PeriodKey(tick()), "LEADER_PERIOD_LOCAL=" + schedule.Format(tick())}
	}
}

// A Ticker makes an attempt for each tick and each request. The Taker must be among the Plan's features.
type Ticker struct {
	Plan      *supervisor.Plan
	Scheduler *schedule.Scheduler
	Taker     *trigger.Taker
	// Shared is set for one of a crontab's jobs.
	Shared *Shared

	// last is the Lease as it was last seen.
	last lease.Record
	// ahead is set while ticks are settled by a run that lies in the future.
	ahead bool
}

// Attempts goes on until leaderexec is told to finish, or the job is retired.
func (t *Ticker) Attempts(attempt supervisor.Attempt) supervisor.Attempt {
	return func(first ...election.Feature) supervisor.Result {
		if err := t.register(); err != nil {
			return supervisor.ResultOf(err)
		}
		for pause := time.Duration(0); ; {
			err := t.Plan.Interruptible(func(ctx context.Context) error { return t.await(ctx, pause) })
			if errors.Is(err, errPruned) {
				t.Plan.Log.Warn().Msgf("%v while this candidate keeps its schedule; making it again", err)
				if err = t.register(); err == nil {
					continue
				}
			}
			if err != nil {
				return supervisor.ResultOf(err)
			}
			result := t.Shared.inTurn(attempt, first)
			t.last = result.Last
			leaving := result.DismissedBy != 0 || result.MustExit() || errors.Is(result.Err, ErrRetired)
			if _, requested := t.Taker.Taken(); requested {
				t.reportRequest(result)
				pause = 0
			} else if !leaving || result.Run == lease.Succeeded || result.Run == lease.Failed {
				pause = t.conclude(result)
			}
			if leaving {
				return result
			}
		}
	}
}

// register does not give up on one job of a crontab, since the others should go on.
func (t *Ticker) register() error {
	t.publish()
	for pause := time.Duration(0); ; pause = t.Plan.Election.Timing.Lease {
		if err := t.Plan.Interruptible(func(ctx context.Context) error { return cmp.Or(t.sleep(ctx, pause), t.Shared.awaitTurn(ctx)) }); err != nil {
			return err
		}
		registered, err := t.Plan.Edit(t.Plan.Election.Elector.Names()[0], supervisor.Forever, t.Scheduler.Registration())
		if t.Shared != nil {
			t.Shared.endTurn()
		}
		if err == nil {
			t.saw(registered.View)
			t.publish()
		}
		if err == nil || t.Shared == nil || supervisor.ResultOf(err).DismissedBy != 0 {
			return err
		}
		t.Plan.Log.Error().Msgf("%v; trying again", err)
	}
}

func (t *Ticker) publish() {
	t.Plan.Observers.Publish(supervisor.Event{Kind: supervisor.Scheduled, Schedule: t.Scheduler.Schedule(), Since: t.Scheduler.Since(), Delay: t.Scheduler.Delay()})
}

func (t *Ticker) reportRequest(result supervisor.Result) {
	switch log := t.Plan.Log; {
	case errors.Is(result.Err, trigger.ErrTaken), errors.Is(result.Err, ErrRetired), result.Err == nil && result.Reason == "":
	case result.Err != nil:
		log.Error().Msgf("cannot take up a triggered run: %v", result.Err)
	case result.Run == lease.Succeeded:
		log.Info().Msg("the triggered run succeeded")
	case result.Run == lease.Interrupted:
		log.Error().Msgf("the triggered run was cut short (%s)", result.Reason)
	default:
		log.Error().Msgf("the triggered run failed with status %d", result.Exit)
	}
}

// conclude returns how long to wait before trying again.
func (t *Ticker) conclude(result supervisor.Result) time.Duration {
	log, now, ticks := t.Plan.Log, time.Now(), t.Scheduler.Schedule()
	tick, open := t.Scheduler.Ended(now, result.Outcome(), result.Err)
	key, next := runs.PeriodKey(tick), ticks.Format(t.Scheduler.Due(now))
	settled, isSettled := errors.AsType[runs.SettledError](result.Err)
	wasAhead := t.ahead
	t.ahead = isSettled && settled.Run.Key > runs.PeriodKey(now)
	switch {
	case open && result.Err != nil:
		log.Error().Msgf("%v; trying again", result.Err)
		return min(t.Plan.Election.Timing.Lease, ticks.Next(now).Sub(now))
	case open:
		return 0 // The term was lost before its job could start.
	case t.ahead && !wasAhead:
		log.Error().Str("next", next).Msgf(`ticks count as done until %s, which has run already; check the clocks, and if one was wrong, `+
			`use "leaderexec forget" on each period in the future that "leaderexec status" lists`, settled.Run.Key)
	case settled.Deadly():
		log.Error().Str("next", next).Msg(settled.Error())
	case isSettled:
		log.Info().Str("next", next).Msgf("nothing to run: %v", settled)
	case errors.Is(result.Err, schedule.ErrPaused):
		log.Info().Str("next", next).Msgf("the tick of %s is skipped: %v", key, result.Err)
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
