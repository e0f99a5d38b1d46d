package schedule

import (
	"errors"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// ErrNoTick ends an Election whose tick is too old to catch up, or is not due after all.
var ErrNoTick = errors.New("no tick is due")

// ineligible keeps a candidate out of the queue while it only watches the Lease.
var ineligible = election.Eligibility{Level: election.Ineligible}

// A target is the tick that an attempt is trying to run.
type target struct {
	tick time.Time
	// nextTick is when the tick's period ends.
	nextTick time.Time
	// chosenAt is when the attempt chose this tick.
	chosenAt clock.Instant
	catchUp  catchUpState
}

func (t target) key() string { return runs.PeriodKey(t.tick) }

// covers reports whether a time is in the tick's period. The zero target covers nothing.
func (t target) covers(now time.Time) bool { return !now.Before(t.tick) && now.Before(t.nextTick) }

// sawRenewal reports whether the Lease's spec has changed since the tick was chosen, which shows
// that its holder was alive.
func (t target) sawRenewal(v election.View) bool { return v.SeenToChange && v.ChangedAt > t.chosenAt }

// Waiting gives up once there is neither a tick to run nor a holder to follow.
func (s *Ticks) Waiting(v election.View) election.Advice {
	advice := s.adviseOnTick(v)
	if advice.GiveUp != nil && (awaitsFirstRead(v) || IsFollowing(v)) {
		return follow(v)
	}
	return advice
}

// adviseOnTick chooses the tick to run, and then applies the rules to that tick.
//
// If a later tick comes during the wait, the same Election moves on to it. A new Election would
// have to watch a dead holder for a whole duration again, so with ticks that are closer together
// than that, no Election would ever see the Lease expire.
func (s *Ticks) adviseOnTick(v election.View) election.Advice {
	s.agreement.refreshAndWarn(v)
	now := s.scheduleTime(v.Now.Wall)
	if !s.target.covers(now) {
		s.rewindIfClockWentBack(now)
		tick := s.dueTick(now)
		if tick.After(now) {
			return election.Advice{GiveUp: ErrNoTick}
		}
		s.setTarget(v, tick)
	}
	advice := s.adviseOnTarget(v)
	untilNextTick := s.target.nextTick.Sub(now)
	checkClockAt := v.Now.Mono.Add(min(untilNextTick, ClockCheckInterval))
	if advice.AskAgain == 0 || checkClockAt < advice.AskAgain {
		advice.AskAgain = checkClockAt
	}
	return advice
}

func (s *Ticks) setTarget(v election.View, tick time.Time) {
	s.target = target{
		tick:     tick,
		nextTick: s.options.Schedule.Next(tick),
		chosenAt: v.Now.Mono,
		catchUp:  catchUpState{missed: s.wasAwayAt(tick, v)},
	}
}

// adviseOnTarget checks the reasons to give the tick up, in order: it is settled, a pause skips
// it, its retry is not due, or it is too old.
func (s *Ticks) adviseOnTarget(v election.View) election.Advice {
	relevant := s.relevantRuns(v.Record)
	advice := s.period().Advise(v, relevant)
	if settled, ok := errors.AsType[runs.SettledError](advice.GiveUp); ok {
		return s.giveUpSettledTick(v, settled)
	}

	hasRecord := len(relevant) > 0 && relevant[0].Key == s.target.key()
	isRunning := hasRecord && relevant[0].Result == lease.Started
	if s.isSkippedByPause(v, hasRecord) {
		return s.giveUpPausedTick(v, isRunning)
	}

	if hasRecord && relevant[0].AwaitsRetry() {
		s.target.catchUp.startedInTime = true
		if waiting, mustWait := s.adviseOnRetry(v, relevant[0]); mustWait {
			return waiting
		}
	}

	s.target.updateCatchUp(v, isRunning)
	if s.isTooOld(v) {
		return s.giveUpOldTick(v)
	}

	if isRunning && v.Unavailable() {
		// This candidate only waits to see how another one's run ends, so it needs no place.
		advice.Eligibility = ineligible
	}
	return advice
}

// relevantRuns returns the runs that can settle the target.
//
// If the Lease's list goes back as far as the target, that is only the target's own run. A later
// one, from a wrong clock or another schedule, then has no effect. Otherwise the target may have
// run and been dropped from the list, so the later runs count too.
func (s *Ticks) relevantRuns(r lease.Record) []runs.Run {
	key := s.target.key()
	periods := runs.Periods(r)
	listReachesTarget := len(periods) > 0 && periods[0].Key <= key
	if !listReachesTarget {
		return periods
	}
	return slices.DeleteFunc(periods, func(run runs.Run) bool { return run.Key != key })
}

// giveUpSettledTick ends the Election. If a different job has settled the tick, it first records
// that on the Lease.
func (s *Ticks) giveUpSettledTick(v election.View, settled runs.SettledError) election.Advice {
	s.reportSkippedBefore(v, s.target.tick)
	if conflict := s.detectRivalForTarget(v, settled.Run); conflict != nil {
		return election.Advice{Amend: conflict, Eligibility: ineligible}
	}
	return election.Advice{GiveUp: settled}
}

// Acquiring marks the target as started.
func (s *Ticks) Acquiring(v election.View, term *lease.TermInfo, annotations lease.Annotations) {
	s.claimedTick = s.target.tick
	s.detectRivalInLastRun(v).Apply(annotations)
	s.period().Acquiring(v, term, annotations)
	// Write the schedule only if none is stored. A different one is from a candidate that started later.
	if scheduleAnnotation.Text(annotations) == "" {
		s.agreement.write(annotations)
	}
	s.reportSkippedBefore(v, s.claimedTick)
	// The election then records this candidate's longest duration. So a shorter --max-run, or
	// --ride-out 0, also shortens the wait after a failover.
	lease.ResetLongest(annotations)
}

func (s *Ticks) period() runs.Period {
	return runs.Period{Key: s.target.key(), Runner: s.options.Runner}
}
