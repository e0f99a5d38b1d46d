package health

import (
	"context"
	"fmt"
	"time"

	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// recheckInterval is how often to ask whether a job that is failing its checks has to stop.
const recheckInterval = 100 * time.Millisecond

// ReadyTimeout stops a new job that is not passing its checks in time, so that a standby can serve.
type ReadyTimeout struct {
	*Condition
	Deadline *rollout.ReadyDeadline
	// Remedy ends the error message.
	Remedy string
}

// During returns when the deadline no longer applies, or has been missed.
func (r ReadyTimeout) During(ctx context.Context, t *supervisor.Term) lease.Reason {
	if !t.AwaitWork(ctx) {
		return ""
	}
	began := time.Now()
	for r.Deadline.Timeout() > 0 && !t.IsDraining() {
		now := r.read()
		r.Deadline.RecordChecks(now.passing(), time.Since(began))
		if r.Deadline.Missed(time.Since(began)) {
			t.Log.Error().Msgf("the job is not passing its checks %s, so it is stopped and a standby takes over; %s", r.when(), r.Remedy)
			return lease.Unhealthy
		}
		var recheck <-chan time.Time
		if now.passing() {
			t.Wake()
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

func (r ReadyTimeout) when() string {
	if timeout := r.Deadline.Timeout(); timeout != rollout.NoTimeLeft {
		return fmt.Sprintf("after --ready-timeout %v", timeout.Round(time.Millisecond))
	}
	return "and has used up its --ready-timeout in an earlier trial"
}
