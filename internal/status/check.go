package status

import (
	"fmt"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/lock/pause"
	"leaderexec/lock/runs"
	"leaderexec/lock/schedule"
	"leaderexec/lock/trigger"
)

// takeUpTime is how long a run that was cut short is left to other candidates.
const takeUpTime = time.Minute

// Fault completes "the Lease" with what is wrong, or is empty.
func Fault(r lease.Record, now time.Time) string {
	switch {
	case !r.Exists():
		return "does not exist; check the name and --namespace"
	case pause.Of(r).InForce(now):
		return ""
	case stateOf(r, now) == stateStale:
		return fmt.Sprintf("is stale: it is %s, and was last renewed %s", r.Describe(), age(r.Spec.Renewed.Time(), " ago"))
	case schedule.Of(r) == "":
		return ""
	}
	plan, known := schedule.PlanOf(r)
	if !known {
		return fmt.Sprintf("has the schedule %q, whose ticks this host cannot tell; give its candidates a --timezone, and this host their tzdata and release", schedule.Of(r))
	}
	var last runs.Run
	for _, run := range runs.Periods(r) {
		if run.Result != lease.Started { // A job that always fails must not pass while it runs.
			last = run
		}
	}
	tick, overdue := plan.Overdue(now)
	switch {
	case trigger.LastSuccess(r) > 0 && trigger.LastSuccess(r) >= max(last.At, tick.Unix()):
		return "" // A run by hand has made up for it.
	case overdue && stateOf(r, now) == stateHeld:
		return fmt.Sprintf("is overdue: the tick of %s has not started, as the Lease is %s", runs.PeriodKey(tick), r.Describe())
	case overdue && last.Key != "":
		return fmt.Sprintf("is overdue: the tick of %s has not started, and the last that ran was %s; check that a candidate runs", runs.PeriodKey(tick), last.Key)
	case overdue:
		return fmt.Sprintf("is overdue: the tick of %s has not started; check that a candidate runs", runs.PeriodKey(tick))
	case last.Result == lease.Failed:
		return fmt.Sprintf("has failed: the tick of %s ended with status %d, on %s", last.Key, last.Exit, last.By)
	case last.Result == lease.Interrupted && now.Sub(storedTime(last.At)) > takeUpTime:
		return fmt.Sprintf("has failed: the tick of %s was cut short on %s, and nobody has taken it up", last.Key, last.By)
	}
	return ""
}
