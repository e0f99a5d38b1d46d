package scheduler

import (
	"errors"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/feature/trigger"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// A runLogger logs how each attempt of a Loop ended.
type runLogger struct {
	log zerolog.Logger
	// futurePeriodHasRun is set while ticks are skipped because a period in the future has already run.
	futurePeriodHasRun bool
}

// A tickSummary says what the schedule made of an attempt.
type tickSummary struct {
	tick time.Time
	// stillDue is set if this candidate will try the tick again.
	stillDue bool
	now      time.Time
	// next is when the next attempt is due, formatted.
	next string
}

func (r *runLogger) triggeredRun(result supervisor.Result) {
	hadNoTerm := result.Err == nil && result.Reason == ""
	if hadNoTerm || errors.Is(result.Err, trigger.ErrNoRequest) || errors.Is(result.Err, ErrRetired) {
		return
	}
	switch {
	case result.Err != nil:
		r.log.Error().Msgf("cannot start a triggered run: %v", result.Err)
	case result.Run == lease.Succeeded:
		r.log.Info().Msg("the triggered run succeeded")
	case result.Run == lease.Interrupted:
		r.log.Error().Msgf("the triggered run was interrupted (%s)", result.Reason)
	default:
		r.log.Error().Msgf("the triggered run failed with status %d", result.Exit)
	}
}

func (r *runLogger) tick(result supervisor.Result, summary tickSummary) {
	settled, isSettled := errors.AsType[runs.SettledError](result.Err)
	alreadyWarned := r.futurePeriodHasRun
	r.futurePeriodHasRun = isSettled && settled.Run.Key > runs.PeriodKey(summary.now)

	if summary.stillDue {
		// Without an error, the term was lost before its job could start, which has been logged.
		if result.Err != nil {
			r.log.Error().Msgf("%v; trying again", result.Err)
		}
		return
	}

	logInfo := func() *zerolog.Event { return r.log.Info().Str("next", summary.next) }
	logError := func() *zerolog.Event { return r.log.Error().Str("next", summary.next) }
	key := runs.PeriodKey(summary.tick)
	switch {
	case r.futurePeriodHasRun && !alreadyWarned:
		logError().Msgf("all runs until %s are skipped, because that one is recorded as done; check the clocks, "+
			`and if one was wrong, use "leaderexec forget" on each period in the future that "leaderexec status" `+
			"lists", settled.Run.Key)
	case settled.NeedsLogging():
		logError().Msg(settled.Error())
	case isSettled:
		logInfo().Msgf("nothing to run: %v", settled)
	case errors.Is(result.Err, schedule.ErrPaused):
		logInfo().Msgf("the tick of %s is skipped: %v", key, result.Err)
	case result.Reason == "":
		logInfo().Msg("nothing to run")
	case result.Run == lease.Succeeded:
		logInfo().Msgf("the run of %s succeeded", key)
	case result.Run == lease.NotRun:
		logError().Msgf("the run of %s could not start here, and is left to other candidates", key)
	case result.Run == lease.Failed:
		logError().Msgf("the run of %s failed with status %d", key, result.Exit)
	default:
		logError().Msgf("the run of %s was interrupted (%s); another candidate repeats it, unless --rerun-if is never",
			key, result.Reason)
	}
}
