package supervisor

import (
	"cmp"
	"errors"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/lock/runs"
)

// recordPatience is how long an outcome is offered to a server that is away.
const recordPatience = time.Minute

// FailIfInterrupted keeps a run that was cut short from passing for a success.
func FailIfInterrupted(_ *Term, result *Result) {
	if result.Run != lease.Succeeded && result.Exit == 0 {
		result.Exit = ExitEnded
	}
}

// RecordOutcome writes the outcome now instead of with the release, so that a
// hook that hangs or crashes cannot lose it.
func RecordOutcome(t *Term, result *Result) {
	t.lease.Conclude(result.outcome())
	status, changed := t.lease.Status()
	for ; !status.Recorded && t.Held(); status, changed = t.lease.Status() {
		if errors.Is(status.Trouble, lease.ErrNotesDropped) {
			return // Renewals work, so the term would never end; but no note will be stored.
		}
		<-changed
	}
	if status.Recorded {
		return
	}
	// Only the release can carry it now.
	for t.letGo(); status.Phase != election.Done; status, changed = t.lease.Status() {
		<-changed
	}
}

// RecordLate goes on trying to record a run that succeeded or failed, after its
// term. Left unrecorded, it would count as interrupted and might run again.
func RecordLate(attempt Attempt, plan *Plan) Attempt {
	return func(first ...election.Hooks) Result {
		result := attempt(first...)
		if result.Run != lease.Succeeded && result.Run != lease.Failed || result.MustExit() {
			return result
		}
		key, record := runs.RecordLate(result.began, result.last, result.outcome())
		if record == nil {
			return result
		}
		plan.Log.Warn().Msgf("the outcome of %q is not on the Lease yet; trying for %v more", key, recordPatience)
		if _, err := plan.Edit(result.began.Name, recordPatience, record); err == nil {
			plan.Log.Info().Msgf("%q is recorded as %s", key, result.Run)
		} else {
			plan.Log.Error().Msgf("%q %s, but that could not be recorded, so it may run again: %v", key, result.Run, err)
			result.DismissedBy = cmp.Or(result.DismissedBy, ResultOf(err).DismissedBy)
		}
		return result
	}
}
