package schedule

import (
	"time"

	"leaderexec/lock/election"
)

// --catch-up limits the age of a missed tick. It does not apply to a tick that is merely a little
// late, for example because a dead holder's Lease had to expire. Otherwise "--catch-up 0" would
// skip every tick.

// catchUpState is what an attempt has learned about its tick. Neither field is ever cleared.
type catchUpState struct {
	// missed is set if the tick came while this candidate was away, or while the Lease was in use.
	missed bool
	// startedInTime is set if the tick's run started in time. If that run is interrupted, this candidate
	// takes it over at any age.
	startedInTime bool
}

// wasAwayAt reports whether this candidate missed a tick that it has just found to be due. Either
// it had not started or was running the job, or it has noticed the tick much too late.
func (s *Ticks) wasAwayAt(tick time.Time, v election.View) bool {
	return tick.Before(s.idleSince) || s.ageOf(tick, v) > v.Timing.Lease
}

func (s *Ticks) ageOf(tick time.Time, v election.View) time.Duration {
	return s.scheduleTime(v.Now.Wall).Sub(tick)
}

// updateCatchUp adds what the View shows. isRunning says that the tick's run is marked as started.
func (t *target) updateCatchUp(v election.View, isRunning bool) {
	// A candidate that has missed the tick must see the runner alive. It may have died long ago.
	runnerLooksAlive := v.Now.Mono < v.LiveUntil()
	if isRunning && (!t.catchUp.missed || runnerLooksAlive) {
		t.catchUp.startedInTime = true
	}

	blockedByHold := v.Hold() == election.OthersHold && v.Unavailable()
	blockedByLiveHolder := v.WasHeld && t.sawRenewal(v)
	if blockedByHold || blockedByLiveHolder {
		t.catchUp.missed = true
	}
}

// isTooOld reports whether --catch-up has passed for the target.
func (s *Ticks) isTooOld(v election.View) bool {
	if s.target.catchUp.startedInTime {
		return false
	}
	if v.Unavailable() {
		return false // Only a candidate that keeps watching sees a dead holder's Lease expire.
	}
	if awaitsFirstRead(v) {
		return false
	}
	age := s.ageOf(s.target.tick, v)
	if age <= s.options.CatchUp {
		return false
	}
	return s.target.catchUp.missed || lateness(v, age) > v.Timing.Lease
}

// lateness returns for how long a tick of the given age has been free to start. The wait for a dead
// holder's Lease to expire does not count, or every tick in that time would be skipped.
func lateness(v election.View, age time.Duration) time.Duration {
	if v.Tenure > 0 {
		return min(age, v.Now.Mono.Sub(v.FreeAt()))
	}
	return age
}

func (s *Ticks) giveUpOldTick(v election.View) election.Advice {
	s.reportSkippedBefore(v, s.target.nextTick) // That includes the target.
	return election.Advice{GiveUp: ErrNoTick}
}
