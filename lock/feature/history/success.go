package history

import (
	"time"

	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/feature/trigger"
	"leaderexec/lock/lease"
)

// LastSuccess returns when a command last succeeded on the Lease, or the zero time.
//
// On the Lease of a periodic job, only its periods and its triggered runs count. Otherwise any
// other command that used the Lease would hide that job's failures.
func LastSuccess(r lease.Record) time.Time {
	ofPeriod, ofKey := runs.LastSuccess(r)
	last := ofPeriod
	isPeriodic := len(runs.Periods(r)) > 0 || schedule.Of(r) != ""
	if !isPeriodic {
		last = max(ofKey, historyAnnotation.Read(r.Annotations).SucceededAt)
	}
	last = max(last, trigger.LastSuccess(r))
	if last <= 0 {
		return time.Time{}
	}
	return time.Unix(last, 0).UTC()
}
