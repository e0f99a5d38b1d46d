package status

import (
	"fmt"
	"time"

	"leaderexec/lock/feature/history"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/feature/trigger"
	"leaderexec/lock/feature/wait"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// takeoverTime is how long other candidates have to take over a run that was interrupted, or could
// not start, before it counts as a fault.
const takeoverTime = time.Minute

// failoverOutage is how long the database may have been down before a failover. The ticks of that
// time are late for the same reason as those in the wait that follows it.
const failoverOutage = 5 * time.Minute

// Fault says what "status --check" finds wrong with a Lease, or returns "" if it is healthy. The
// text follows the Lease's name in a sentence, for example "is stale: ...".
func Fault(r lease.Record, now time.Time) string {
	switch {
	case !r.Exists():
		return "does not exist; check the name and --namespace"
	case pause.Of(r).InForce(now):
		return ""
	case holderStateOf(r, now) == stateStale:
		return fmt.Sprintf("is stale: it is %s, and was last renewed %s", r.Describe(), ago(r.Spec.Renewed.Time()))
	}
	if fault := serviceFault(r, now); fault != "" || schedule.Of(r) == "" {
		return fault
	}
	forecast, known := schedule.ForecastOf(r)
	if !known {
		return fmt.Sprintf("has the schedule %q, whose ticks this host cannot compute; "+
			"give its candidates a --timezone, and use the same tzdata and leaderexec release on this host",
			schedule.Of(r))
	}
	return scheduleFault(r, forecast, now)
}

// endlessPause is like Fault, for a pause that may have been forgotten. That does not fail the check.
func endlessPause(r lease.Record, now time.Time) string {
	p := pause.Of(r)
	if !p.InForce(now) || !p.End().IsZero() {
		return ""
	}
	return "is paused with no end, since " + time.UnixMilli(p.Since).UTC().Format(time.RFC3339) + p.Signature()
}

// scheduleFault checks that a scheduled job runs on time, and succeeds.
func scheduleFault(r lease.Record, forecast schedule.Forecast, now time.Time) string {
	ended := lastEndedRuns(forecast, now)
	if conflict := schedule.ConflictOf(r); ended.conflictIsCurrent(conflict.Tick, now) {
		return fmt.Sprintf("is shared by two different jobs, so each skips runs that the other has made; see the "+
			"log of %s, and give each job its own Lease", conflict.By)
	}

	run := ended.decisive(now)
	tick, overdue := overdueTick(r, forecast, now)
	if triggerSucceededSince(r, max(run.At, tick.Unix())) {
		return "" // A successful "leaderexec trigger" makes up for a failed or missed tick.
	}
	if term, found := failedStart(r, run); found {
		takeoverIsOver := now.Sub(storedTime(term.End)) > takeoverTime
		if takeoverIsOver || overdue {
			return fmt.Sprintf("has failed: its command could not be started on %s, with status %d; "+
				"check that the program is there, and executable", term.Holder, term.Exit)
		}
	}
	if overdue {
		return overdueFault(r, tick, run, now)
	}
	return runFault(run)
}

// overdueTick is [schedule.Forecast.Overdue], except that it excuses the ticks that a failover delays.
// A job that was overdue well before the wait stays so. Otherwise a server that kept restarting
// could hide that nothing ever runs.
func overdueTick(r lease.Record, forecast schedule.Forecast, now time.Time) (tick time.Time, overdue bool) {
	tick, overdue = forecast.Overdue(now)
	failover, found := wait.FailoverOf(r)
	if !overdue || !found {
		return tick, overdue
	}
	isOver := now.After(failover.End().Add(takeoverTime))
	hasWrongClock := failover.Start().After(now.Add(takeoverTime))
	if isOver || hasWrongClock {
		return tick, true
	}
	_, overdue = forecast.OverdueSince(failover.Start().Add(-failoverOutage), now)
	return tick, overdue
}

// failoverWaitEnd returns when the Lease's candidates stop waiting after a failover, or the zero
// time if none is known to be waiting.
func failoverWaitEnd(r lease.Record, now time.Time) time.Time {
	end, isWaiting := wait.FailoverWaitEnd(r, now)
	if !isWaiting {
		return time.Time{}
	}
	return storedTime(end.Unix())
}

// endedRuns are the two newest runs that have ended. A run that does not exist is zero.
type endedRuns struct{ last, previous runs.Run }

// lastEndedRuns ignores a run that is in progress. Otherwise a job that always fails would pass
// the check whenever it is running.
func lastEndedRuns(forecast schedule.Forecast, now time.Time) endedRuns {
	var ended endedRuns
	for _, run := range forecast.Runs(now) {
		if run.Result != lease.Started {
			ended.previous = ended.last
			ended.last = run
		}
	}
	return ended
}

func (e endedRuns) lastIsRecent(now time.Time) bool {
	return now.Sub(storedTime(e.last.At)) <= takeoverTime
}

// conflictIsCurrent reports whether a conflict over the given tick is still current. An empty tick
// means that there has been no conflict.
func (e endedRuns) conflictIsCurrent(tick string, now time.Time) bool {
	if tick == "" {
		return false
	}
	if tick >= e.last.Key {
		return true
	}
	// A conflict is recorded only after the run has ended. So just after the last run, the newest
	// record of a continuing conflict may still be for the previous one.
	return e.lastIsRecent(now) && tick >= e.previous.Key
}

// decisive returns the run by which the job is judged. That is the last one, unless it may yet be
// taken over or retried.
func (e endedRuns) decisive(now time.Time) runs.Run {
	mayBeTakenOver := e.last.Result == lease.Interrupted && e.lastIsRecent(now)
	mayBeRetried := e.last.AwaitsRetry() && now.Sub(e.last.RetryTime()) <= takeoverTime
	if mayBeTakenOver || mayBeRetried {
		return e.previous
	}
	return e.last
}

func triggerSucceededSince(r lease.Record, unixSeconds int64) bool {
	succeeded := trigger.LastSuccess(r)
	return succeeded > 0 && succeeded >= unixSeconds
}

// failedStart returns the last term if it was for a tick, could not start its command, and ended
// after lastRun. Only the history shows such a term, because it records no run.
func failedStart(r lease.Record, lastRun runs.Run) (history.Term, bool) {
	annotation, running := r.Term()
	terms := history.Of(r)
	if running || !annotation.Once || len(terms) == 0 {
		return history.Term{}, false
	}
	last := terms[0]
	couldNotRun := last.Exit == supervisor.ExitCannotRun || last.Exit == supervisor.ExitNotFound
	return last, last.Reason == lease.Exited && couldNotRun && last.End > lastRun.At
}

// overdueFault describes a tick that has not started, with the likely cause.
func overdueFault(r lease.Record, tick time.Time, lastRun runs.Run, now time.Time) string {
	fault := fmt.Sprintf("is overdue: the tick of %s has not started", runs.PeriodKey(tick))
	if holderStateOf(r, now) == stateHeld {
		return fault + ", as the Lease is " + r.Describe()
	}
	if end := failoverWaitEnd(r, now); !end.IsZero() {
		return fault + ", and after a failover of the store none can start before " + end.UTC().Format(time.RFC3339)
	}
	if lastRun.Key != "" {
		fault += ", and the last that ran was " + lastRun.Key
	}
	return fault + "; check that a candidate runs"
}

// runFault describes a run that failed or was interrupted. It returns "" for any other.
func runFault(run runs.Run) string {
	switch run.Result {
	case lease.Failed:
		return fmt.Sprintf("has failed: the tick of %s ended with status %d, on %s", run.Key, run.Exit, run.By)
	case lease.Interrupted:
		return fmt.Sprintf("has failed: the tick of %s was interrupted on %s, and has not been run again",
			run.Key, run.By)
	default:
		return ""
	}
}
