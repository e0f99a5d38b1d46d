package schedule

import (
	"errors"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
)

// A candidate waits for a retry between attempts, as it does for a tick. So it needs no guard process
// meanwhile, and can take a triggered run.

// ErrRetryNotDue ends an Election whose tick has failed, and is to be tried again later.
var ErrRetryNotDue = errors.New("the retry is not due yet")

// retryState is what a candidate knows about the next retry.
type retryState struct {
	wait runs.RetryWait
	// tick is the last tick that has had a retry pending, and at is the wall time of that retry.
	tick, at time.Time
}

// adviseOnRetry returns false unless the target's run waits for a retry.
func (s *Ticks) adviseOnRetry(v election.View, run runs.Run) (_ election.Advice, mustWait bool) {
	due := s.retry.wait.Until(v, s.options.Runner, run)
	left := due.Sub(v.Now.Mono)
	switch {
	case due <= v.Now.Mono:
		return election.Advice{}, false
	case left <= ClockCheckInterval: // That is too short to be worth another attempt.
		return runs.AdviseToWait(due), true
	default:
		s.retry.tick = s.target.tick
		s.retry.at = v.Now.Wall.Round(0).Add(left)
		return election.Advice{GiveUp: ErrRetryNotDue}, true
	}
}

// nextAttemptAt returns the wall time for a tick's next attempt. A retry never delays the next tick.
func (s *Ticks) nextAttemptAt(tick time.Time) time.Time {
	if !tick.Equal(s.retry.tick) {
		return s.startOf(tick)
	}
	next := s.startOf(s.options.Schedule.Next(tick))
	if s.retry.at.Before(next) {
		return s.retry.at
	}
	return next
}

// EndedForRetry replaces [Ticks.Ended] after a run that has failed and has a retry left. The tick stays
// due, and the next attempt learns from the Lease when to try it again.
func (s *Ticks) EndedForRetry(wall time.Time) {
	s.target = target{}
	s.idleSince = s.scheduleTime(wall)
}
