package health

import (
	"context"
	"fmt"
	"time"

	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// recheckInterval is how often the deadline is checked while the job is failing its checks.
const recheckInterval = 100 * time.Millisecond

// ReadyTimeout stops a new job that does not pass its checks in time, so that a standby can serve.
type ReadyTimeout struct {
	Condition *Condition
	Deadline  *rollout.ReadyDeadline
	// Remedy is the end of the error message.
	Remedy string
}

// Watch is a supervisor.Watcher. It returns when the deadline has been missed or no longer applies.
func (r ReadyTimeout) Watch(ctx context.Context, t *supervisor.Term) lease.Reason {
	if !t.AwaitWork(ctx) {
		return ""
	}
	began := time.Now()
	for r.Deadline.Timeout() > 0 && !t.IsDraining() {
		now := r.Condition.read()
		r.Deadline.RecordChecks(now.passing(), time.Since(began))
		if r.Deadline.ShouldStop(time.Since(began)) {
			details := r.describeDeadline() + r.Condition.describeFailure()
			t.Log.Error().Msgf("the job is not passing its checks %s, so it is stopped and a standby takes over; %s",
				details, r.Remedy)
			t.SetCause(lease.Unhealthy, "the job was not passing its checks "+details)
			return lease.Unhealthy
		}

		var recheck <-chan time.Time
		if now.passing() {
			t.WakeElection() // The election has to act on what RecordChecks has changed.
		} else {
			recheck = time.After(recheckInterval)
		}
		select {
		case <-now.changed:
		case <-recheck:
		case <-ctx.Done():
			return ""
		}
	}
	return ""
}

func (r ReadyTimeout) describeDeadline() string {
	timeout := r.Deadline.Timeout()
	if timeout == rollout.NoTimeLeft {
		return "and has used up its --ready-timeout in an earlier trial"
	}
	return fmt.Sprintf("after --ready-timeout %v", timeout.Round(time.Millisecond))
}
