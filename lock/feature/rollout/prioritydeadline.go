package rollout

import (
	"leaderexec/lock/election"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/lease"
)

// A PriorityDeadline is the feature that applies --ready-timeout to a candidate with --priority.
// A higher priority stops a working holder just as a new revision does. So if its job never becomes
// ready, it must give the Lease back to a lower priority.
type PriorityDeadline struct {
	election.Base
	ReadyDeadline
	Priority priority.Priority
	Options  ReadyOptions
}

// Acquiring sets the new term's deadline.
func (p *PriorityDeadline) Acquiring(election.View, *lease.TermInfo, lease.Annotations) {
	p.resetDeadline(readiness{timeout: p.Options.timeoutOr(unmeasuredReadyTimeout), liftAtFirstPass: true})
}

// Leading looks for a standby with a lower priority.
func (p *PriorityDeadline) Leading(v election.View) lease.Amendment {
	p.updateReplacement(v, func(w queue.Waiter) bool { return priority.Stored(w.Priority).Compare(p.Priority) < 0 })
	return nil
}
