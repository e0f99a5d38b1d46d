package schedule

import (
	"errors"
	"time"

	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// ClockCheckInterval is how often to check the wall clock while waiting for a tick. A timer does not notice
// a suspend, or a change of the clock.
const ClockCheckInterval = time.Second

// Due returns the wall time at which the next attempt should begin. If that is in the future, call
// Due again at that time. Also call it when the clock has been set back, so that Ticks can
// adjust.
func (s *Ticks) Due(wall time.Time) time.Time {
	now := s.scheduleTime(wall)
	s.rewindIfClockWentBack(now)
	return s.nextAttemptAt(s.dueTick(now))
}

// rewindIfClockWentBack reopens the ticks that are in the future again. None of them can run
// twice, because the Lease records which have run.
func (s *Ticks) rewindIfClockWentBack(now time.Time) {
	if now.Before(s.doneThrough) {
		s.startOverAt(now)
		s.retry = retryState{}
	}
}

// dueTick returns the latest tick if it still needs an attempt, and otherwise the next one.
// Earlier ticks never run.
func (s *Ticks) dueTick(now time.Time) time.Time {
	latest := s.options.Schedule.Latest(now)
	if latest.After(s.doneThrough) && !latest.Equal(s.lastTermTick) {
		return latest
	}
	return s.options.Schedule.Next(now)
}

// Ended takes the result of an attempt: the Election's error, and its term's Outcome if it had a
// term. It returns the attempt's tick, and whether this candidate should try that tick again.
func (s *Ticks) Ended(wall time.Time, outcome lease.Outcome, err error) (tick time.Time, stillDue bool) {
	tick = s.target.tick
	s.target = target{}
	switch {
	case usedUpTick(outcome):
		s.lastTermTick = s.claimedTick
		s.idleSince = s.scheduleTime(wall)
		s.markDone(s.claimedTick)
		return s.claimedTick, false
	case givesUpTick(err):
		s.markDone(tick)
		return tick, false
	default:
		return tick, true
	}
}

func (s *Ticks) markDone(tick time.Time) {
	if tick.After(s.doneThrough) {
		s.doneThrough = tick
	}
}

// usedUpTick reports whether an attempt has used up this candidate's one term for the tick.
// It has not if no term began, or if the term was lost before its job could start.
func usedUpTick(outcome lease.Outcome) bool {
	jobStarted := outcome.Result != lease.NotRun
	termBegan := outcome.Reason != ""
	return jobStarted || termBegan && outcome.Reason != lease.Lost
}

// givesUpTick reports whether an Election's error is a decision about the tick, and not a failure.
func givesUpTick(err error) bool {
	_, isSettled := errors.AsType[runs.SettledError](err)
	return isSettled || errors.Is(err, ErrNoTick) || errors.Is(err, ErrPaused)
}
