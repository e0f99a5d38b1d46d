// Package holding extends a hold, and reports what has become of it.
package holding

import (
	"errors"
	"fmt"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/hold"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// NoJob ends a term that has no COMMAND, and is only there to make or end a hold.
func NoJob(*supervisor.Term) lease.Reason { return lease.Exited }

// Attempts extends a hold where there is no COMMAND, and says what has become of the hold.
func Attempts(attempt supervisor.Attempt, plan *supervisor.Plan, length time.Duration) supervisor.Attempt {
	name, identity := plan.Election.Elector.Names()[0], plan.Election.Identity
	return func(first ...election.Feature) supervisor.Result {
		result := attempt(first...)
		for errors.Is(result.Err, hold.ErrStands) {
			extended, err := plan.Edit(name, 0, hold.Extension(identity, length, plan.Election.About.Message))
			if errors.Is(err, hold.ErrGone) {
				result = attempt(first...)
				continue
			} else if err != nil {
				return supervisor.ResultOf(fmt.Errorf("the hold may not be extended, but stands as it was if not: %w", err))
			}
			result = supervisor.Result{Reason: lease.Exited, Last: extended.Record}
		}
		until, isHold := result.Last.HoldEnds()
		ours := result.Last.Spec.Holder == identity
		switch {
		case result.Reason == "" || result.MustExit():
		case isHold && ours:
			plan.Log.Info().Msgf("Lease %q is kept for %s until %s", name, identity, until.Format(time.RFC3339))
		case result.Unreleased != nil || !hold.Follows(result.Reason) || !ours:
			lost := noHold(name, identity, result)
			if plan.Job.Path == "" && result.Exit == 0 {
				result.Err = lost // The hold was all that there was to do.
			} else {
				plan.Log.Error().Msg(lost.Error())
			}
		}
		return result
	}
}

func noHold(name, identity string, result supervisor.Result) error {
	switch {
	case !hold.Follows(result.Reason):
		return fmt.Errorf("the term ended with the reason %s, so Lease %q is not kept for %s", result.Reason, name, identity)
	case result.Unreleased != nil:
		return fmt.Errorf(`the write of the hold got no answer, so Lease %q may or may not be kept for %s; see "leaderexec status %[1]s"`, name, identity)
	}
	return fmt.Errorf("someone has ended the hold, so Lease %q is not kept for %s", name, identity)
}
