package schedule

import (
	"fmt"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// reportSkippedBefore warns of the ticks that have had no run, between reportedThrough and the
// limit. It advances reportedThrough, so that no tick is reported twice.
func (s *Ticks) reportSkippedBefore(v election.View, limit time.Time) {
	s.advancePastRuns(runs.Periods(v.Record), limit)
	s.advancePastPause(pause.Of(v.Record), limit)

	first := s.options.Schedule.Next(s.reportedThrough)
	last := s.options.Schedule.Latest(limit.Add(-time.Second))
	if first.After(last) {
		return
	}
	s.reportedThrough = last
	s.options.Warn(s.describeSkipped(v, first, last))
}

// advancePastRuns moves reportedThrough to the last tick before the limit that has had a run.
func (s *Ticks) advancePastRuns(periods []runs.Run, limit time.Time) {
	for i, run := range periods {
		tick, valid := run.Tick()
		if !valid || !tick.After(s.reportedThrough) {
			continue
		}
		if tick.Before(limit) {
			s.reportedThrough = tick
			s.warnIfUnfinished(run, tick)
		} else if i == 0 && len(periods) > 1 {
			// The ticks before the oldest in the list may have run, and been dropped from it.
			// A list with a single run has dropped none.
			s.reportedThrough = tick
		}
	}
}

// warnIfUnfinished reports a run that nobody will retry or take over. The caller of [Ticks.Ended] has
// already logged this candidate's own interruption.
func (s *Ticks) warnIfUnfinished(run runs.Run, tick time.Time) {
	if run.AwaitsRetry() {
		s.options.LogError(fmt.Sprintf("the run of %s failed with status %d on %s, and is not retried again: a "+
			"later run is due", run.Key, run.Exit, run.By))
		return
	}
	isUnfinished := run.Result == lease.Started || run.Result == lease.Interrupted
	if !isUnfinished || tick.Equal(s.lastTermTick) {
		return
	}
	s.options.Warn(fmt.Sprintf("the run of %s was interrupted on %s, and is not taken over: a later run is due",
		run.Key, run.By))
}

// advancePastPause moves reportedThrough to the end of a pause, whose ticks need no warning.
func (s *Ticks) advancePastPause(last pause.Pause, limit time.Time) {
	end := s.scheduleTime(last.End())
	if end.After(s.reportedThrough) && end.Before(limit) {
		s.reportedThrough = end
	}
}

func (s *Ticks) describeSkipped(v election.View, first, last time.Time) string {
	firstKey, lastKey := runs.PeriodKey(first), runs.PeriodKey(last)
	if !v.Known {
		// Other candidates may have run these ticks, so the message does not call them missed.
		return fmt.Sprintf("the Lease cannot be read, so the tick of %s is skipped: it is older than --catch-up",
			lastKey)
	}
	reason := "a later run is due"
	if last.Equal(s.target.tick) {
		reason = "--catch-up has passed"
	}
	if first.Equal(last) {
		return fmt.Sprintf("the tick of %s was missed, and is skipped: %s", lastKey, reason)
	}
	return fmt.Sprintf("the ticks from %s to %s were missed, and are skipped: %s", firstKey, lastKey, reason)
}
