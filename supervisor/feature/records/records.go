// Package records makes sure that the outcome of a key or period reaches the Lease.
package records

import (
	"cmp"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/unreleased"
)

// patienceFor is how long an outcome is offered to a server that is away. By default that covers a managed upgrade of the control plane.
func patienceFor(timing lease.Timing) time.Duration {
	return max(min(20*timing.Lease, 5*time.Minute), time.Minute, timing.RideOut)
}

// FailIfInterrupted keeps a run that was cut short from passing for a success.
func FailIfInterrupted(_ *supervisor.Term, result *supervisor.Result) {
	if result.Run != lease.Succeeded && result.Exit == 0 {
		result.Exit = supervisor.ExitEnded
	}
}

// Late goes on trying to record a run that succeeded or failed, after its
// term. Left unrecorded, it would count as interrupted and might run again.
func Late(attempt supervisor.Attempt, plan *supervisor.Plan) supervisor.Attempt {
	return func(first ...election.Feature) supervisor.Result {
		result := attempt(first...)
		if result.Run != lease.Succeeded && result.Run != lease.Failed || result.MustExit() {
			return result
		}
		key, record := runs.RecordLate(result.Began, result.Last, result.Outcome())
		if record == nil {
			return result
		}
		if result.Unreleased != nil {
			record = edit.Each(unreleased.Release(*result.Unreleased), record)
		}
		patience := patienceFor(plan.Election.Timing)
		plan.Log.Warn().Msgf("the outcome of %q is not on the Lease yet; trying for %v more", key, patience)
		if recorded, err := plan.Edit(result.Began.Name, patience, record); err == nil {
			result.Last, result.Unreleased = recorded.Record, nil
			plan.Log.Info().Msgf("%q is recorded as %s", key, result.Run)
		} else {
			plan.Log.Error().Msgf("%q %s, but that could not be recorded, so it may run again: %v", key, result.Run, err)
			result.DismissedBy = cmp.Or(result.DismissedBy, supervisor.ResultOf(err).DismissedBy)
		}
		return result
	}
}
