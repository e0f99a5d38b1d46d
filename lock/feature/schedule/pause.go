package schedule

import (
	"errors"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
)

// ErrPaused ends an Election whose tick is skipped because of a pause.
var ErrPaused = errors.New("the Lease has been paused")

// isSkippedByPause reports whether a pause is in force, or was when the target should have started.
// A tick that has had a run can still be taken over once the pause has ended.
func (s *Ticks) isSkippedByPause(v election.View, hasRun bool) bool {
	if v.Paused() {
		return true
	}
	return !hasRun && pause.Of(v.Record).Skips(s.startOf(s.target.tick))
}

// giveUpPausedTick ends the Election, unless the Lease has a holder that may be dead. Then it keeps
// watching, and frees the Lease when it expires. Otherwise the first tick after the pause would
// have to wait for a whole lease duration.
func (s *Ticks) giveUpPausedTick(v election.View, isRunning bool) election.Advice {
	s.reportedThrough = s.target.tick // The operator asked for this, so it needs no warning.
	if s.shouldWatchHolder(v, isRunning) {
		return election.Advice{Eligibility: ineligible, FreeIfExpired: true}
	}
	return election.Advice{GiveUp: ErrPaused}
}

// shouldWatchHolder reports whether the Lease has a holder that runs the target, or that has not
// been seen alive.
func (s *Ticks) shouldWatchHolder(v election.View, isRunning bool) bool {
	hasHolder := v.Record.Exists() && v.Tenure > 0
	if !hasHolder {
		return false
	}
	return isRunning || !s.target.sawRenewal(v)
}
