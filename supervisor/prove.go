package supervisor

import (
	"context"
	"time"

	"leaderexec/lock"
	"leaderexec/supervisor/internal/term"
)

// Prove tells the revision once COMMAND has run, and been healthy, for the given time on end.
func Prove(revision *lock.Revision, after time.Duration) func(context.Context, *Term) Reason {
	return func(ctx context.Context, t *Term) Reason {
		if !t.awaitStart(ctx) {
			return ""
		}
		for {
			var proof <-chan time.Time
			healthy, changed := t.health()
			if healthy {
				proof = time.After(after)
			}
			select {
			case <-changed:
			case <-proof:
				if t.isRunning() {
					revision.Prove()
					t.lease.Wake()
				}
				return ""
			case <-ctx.Done():
				return ""
			}
		}
	}
}

// isRunning reports whether the job is up, and nothing has begun to end it. A server that daemonises lingers.
func (t *Term) isRunning() (running bool) {
	t.call(func() {
		state := t.machine.State()
		running = state == term.Running || state == term.Lingering && t.plan.Linger != nil && t.machine.Ending().Exit == 0
	})
	return running
}
