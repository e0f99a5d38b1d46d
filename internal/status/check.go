package status

import (
	"fmt"
	"slices"
	"time"

	"leaderexec/lock/feature/history"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/feature/trigger"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// takeUpTime is how long an interrupted run is left to other candidates.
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
	return scheduleFault(r, plan, now)
}

func scheduleFault(r lease.Record, plan schedule.Plan, now time.Time) string {
	// A job that always fails must not pass while it runs.
	ended := slices.DeleteFunc(plan.Runs(now), func(run runs.Run) bool { return run.Result == lease.Started })
	last, earlier := lastTwo(ended)
	isRecent := now.Sub(storedTime(last.At)) <= takeUpTime

	// A conflict over the last tick is noted only after its run has ended.
	if conflict := schedule.ConflictOf(r); conflict.Tick != "" && (conflict.Tick >= last.Key || isRecent && conflict.Tick >= earlier.Key) {
		return fmt.Sprintf("is shared by two different jobs, which take each other's ticks; see the log of %s, and give each job its own Lease", conflict.By)
	}
	if last.Result == lease.Interrupted && isRecent {
		last = earlier // The newest run may yet be taken over, so the one before it decides.
	}
	attempt, couldNotStart := failedStart(r, last)
	tick, overdue := plan.Overdue(now)
	switch {
	case trigger.LastSuccess(r) > 0 && trigger.LastSuccess(r) >= max(last.At, tick.Unix()):
		return "" // A run by hand has made up for it.
	case couldNotStart && now.Sub(storedTime(attempt.End)) > takeUpTime, couldNotStart && overdue:
		return fmt.Sprintf("has failed: its command could not be started on %s, with status %d; check that the program is there, and executable", attempt.Holder, attempt.Exit)
	case overdue && stateOf(r, now) == stateHeld:
		return fmt.Sprintf("is overdue: the tick of %s has not started, as the Lease is %s", runs.PeriodKey(tick), r.Describe())
	case overdue && last.Key != "":
		return fmt.Sprintf("is overdue: the tick of %s has not started, and the last that ran was %s; check that a candidate runs", runs.PeriodKey(tick), last.Key)
	case overdue:
		return fmt.Sprintf("is overdue: the tick of %s has not started; check that a candidate runs", runs.PeriodKey(tick))
	case last.Result == lease.Failed:
		return fmt.Sprintf("has failed: the tick of %s ended with status %d, on %s", last.Key, last.Exit, last.By)
	case last.Result == lease.Interrupted:
		return fmt.Sprintf("has failed: the tick of %s was interrupted on %s, and nobody has taken it over", last.Key, last.By)
	}
	return ""
}

// failedStart returns the last term if that was for a tick, and could not start its command. Such a term leaves no run.
func failedStart(r lease.Record, lastRun runs.Run) (history.Term, bool) {
	terms := history.Of(r)
	if note, running := r.Term(); running || !note.Once || len(terms) == 0 {
		return history.Term{}, false
	}
	last := terms[0]
	cannotRun := last.Exit == supervisor.ExitCannotRun || last.Exit == supervisor.ExitNotFound
	return last, last.Reason == lease.Exited && cannotRun && last.End > lastRun.At
}

// lastTwo returns zero Runs for those that the list lacks.
func lastTwo(list []runs.Run) (last, earlier runs.Run) {
	padded := append(make([]runs.Run, 2), list...)
	return padded[len(padded)-1], padded[len(padded)-2]
}
