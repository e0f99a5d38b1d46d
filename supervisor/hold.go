package supervisor

import (
	"fmt"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/hold"
	"leaderexec/lock/lease"
)

// NoJob ends a term that has no COMMAND, and is only there to make, extend or end a hold.
func NoJob(*Term) lease.Reason { return lease.Exited }

// ReportHold says what has become of the hold that a term was to leave.
func ReportHold(attempt Attempt, plan *Plan) Attempt {
	return func(first ...election.Hooks) Result {
		result := attempt(first...)
		name, identity := result.began.Name, plan.Election.Identity
		until, isHold := result.last.HoldEnds()
		switch {
		case result.Reason == "" || result.MustExit():
		case isHold && result.last.Spec.Holder == identity:
			plan.Log.Info().Msgf("Lease %q is kept for %s until %s", name, identity, until.Format(time.RFC3339))
		case result.unreleased != nil || !hold.Follows(result.Reason) || result.last.Spec.Holder != identity:
			lost := fmt.Errorf("Lease %q is not kept for %s, as %s", name, identity, whyNoHold(result)) //nolint:staticcheck // A Lease is a name.
			if plan.Job.Path == "" && result.Exit == 0 {
				result.Err = lost // The hold was all that there was to do.
			} else {
				plan.Log.Error().Msg(lost.Error())
			}
		}
		return result
	}
}

func whyNoHold(result Result) string {
	if result.unreleased != nil {
		return "the hold could not be written"
	} else if hold.Follows(result.Reason) {
		return "someone has ended the hold"
	}
	return "the term ended with the reason " + string(result.Reason)
}
