package supervisor

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"leaderexec/lock"
	"leaderexec/signals"
)

// recordPatience is how long an outcome is offered to a server that is away.
const recordPatience = time.Minute

// FailIfInterrupted keeps a run that was cut short from passing for a success.
func FailIfInterrupted(_ *Term, result *Result) {
	if result.Run != lock.Succeeded && result.Exit == 0 {
		result.Exit = ExitEnded
	}
}

// RecordOutcome writes the outcome now instead of with the release, so that a
// hook that hangs or crashes cannot lose it.
func RecordOutcome(t *Term, result *Result) {
	t.campaign.Conclude(result.outcome())
	for t.Held() && !t.status.Recorded {
		t.step(nil)
	}
	if t.status.Recorded {
		return
	}
	// Only the release can carry it now.
	for t.campaign.Leave(result.outcome()); t.status.Phase != lock.Done; {
		t.step(nil)
	}
}

// RecordLate goes on trying to record a run that succeeded or failed, after its
// term. Left unrecorded, it would count as interrupted and might run again.
func RecordLate(attempt Attempt, plan *Plan) Attempt {
	return func(first ...lock.Policy) Result {
		result := attempt(first...)
		if result.Run != lock.Succeeded && result.Run != lock.Failed || result.MustExit() {
			return result
		}
		run, record := lock.RecordLate(result.began, result.last, result.outcome(), recordPatience)
		if record == nil {
			return result
		}
		plan.Log.Warn().Msgf("the outcome of %q is not on the Lease yet; trying for %v more", run.Key, recordPatience)
		if err := plan.edit(record); errors.Is(err, lock.ErrErrandDone) {
			plan.Log.Info().Msgf("%q is recorded as %s", run.Key, result.Run)
		} else {
			plan.Log.Error().Msgf("%q %s, but that could not be recorded, so it may run again: %v", run.Key, result.Run, err)
		}
		return result
	}
}

// edit runs a policy that acquires nothing, until it ends or leaderexec is told to.
func (p *Plan) edit(policy lock.Policy) error {
	config := lock.Config{Elector: p.Election.Elector, Timing: p.Election.Timing, Policies: []lock.Policy{policy}}
	campaign := lock.NewCampaign(p.Store, config, newListener(p), lock.Present)
	finished := make(chan error, 1)
	go func() { finished <- campaign.Run() }()
	for {
		select {
		case err := <-finished:
			return err
		case received := <-p.Signals.C:
			if sig := received.(syscall.Signal); p.Signals.EndsStandby(sig) {
				campaign.Leave(lock.Outcome{})
				return errors.Join(<-finished, fmt.Errorf("got %s", signals.Name(sig)))
			}
		}
	}
}
