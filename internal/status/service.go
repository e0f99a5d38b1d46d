package status

import (
	"fmt"
	"time"

	"leaderexec/lock/feature/history"
	"leaderexec/lock/feature/service"
	"leaderexec/lock/feature/wait"
	"leaderexec/lock/lease"
)

// recoveryTime is how long a service may be unready beyond its ready timeout, or have no holder.
const recoveryTime = time.Minute

// serviceFault checks that a job that should be serving does so.
func serviceFault(r lease.Record, now time.Time) string {
	if unready, found := service.UnreadyOf(r); found && now.Sub(storedTime(unready.Deadline)) > recoveryTime {
		return fmt.Sprintf("is not ready: the job of %s has failed its ready check since %s: %s",
			r.Spec.Holder, storedTime(unready.Since).Format(time.RFC3339), unready.Cause)
	}

	term, _ := r.Term()
	terms := history.Of(r)
	if !term.Service || holderStateOf(r, now) != stateFree || len(terms) == 0 || !terms[0].Failed() {
		return ""
	}
	freeSince := r.Spec.Renewed.Time() // The release sets that.
	if failover, found := wait.FailoverOf(r); found && failover.End().After(freeSince) {
		freeSince = failover.End()
	}
	if now.Sub(freeSince) <= recoveryTime {
		return ""
	}
	return fmt.Sprintf("has had no holder since %s, when the term of %s failed: %s",
		storedTime(terms[0].End).Format(time.RFC3339), terms[0].Holder, terms[0].Explain())
}
