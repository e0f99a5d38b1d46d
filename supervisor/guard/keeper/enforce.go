package keeper

import (
	"errors"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// updateOverdue sets overdue, and reports it, if a deadline has passed. Call it before anything
// that must not happen late.
func (k *keeper) updateOverdue() {
	if !k.overdue && clock.Now() >= min(k.stopAt, k.killAt) {
		k.overdue = true
		k.report(protocol.Event{Kind: protocol.Overdue})
	}
}

// killImmediately moves the kill deadline into the past. The next call of enforce acts on it.
func (k *keeper) killImmediately() { k.killAt = 0 }

// killTime returns when the tree is killed: at the kill deadline, or at the end of a stop's grace.
func (k *keeper) killTime() clock.Instant { return min(k.killAt, k.graceEnds) }

// nextDeadline returns the next time at which the tree must be stopped or killed.
func (k *keeper) nextDeadline() clock.Instant {
	if k.overdue {
		return k.killTime()
	}
	return min(k.stopAt, k.killTime())
}

// enforce reaps, signals and kills as the time requires. It returns when to call it again.
func (k *keeper) enforce() (wakeAt clock.Instant) {
	k.updateOverdue()
	mustKill := k.occupied && clock.Now() >= k.killTime()

	// The first sweep comes after reaping, so that a job that has already ended is not reported as
	// killed. Later sweeps come before it, because zombies still identify the process groups of
	// live processes.
	firstSweep := k.killing.Sweeps == 0
	if mustKill && !firstSweep {
		k.kill()
	}
	k.reap()
	if !k.occupied {
		if k.overdue {
			return clock.Never
		}
		return k.nextDeadline()
	}

	if mustKill {
		k.stopping = true
		if firstSweep {
			k.kill()
		}
		wakeAt = clock.Now().Add(tree.SweepDelay(k.killing.Sweeps))
	} else {
		wakeAt = k.enforceBeforeKill()
	}
	k.reaped = false
	if k.overdue {
		k.renewIfUnkillable()
	}
	return wakeAt
}

// enforceBeforeKill sends the signals that are due to a tree whose kill time has not come. It
// returns when the next may be due.
func (k *keeper) enforceBeforeKill() (wakeAt clock.Instant) {
	if k.overdue {
		k.stopOverdueTree()
	}
	nextSignal := k.continueStopping()
	wakeAt = min(k.nextDeadline(), nextSignal)
	if !k.commandOrHookRuns() {
		nextCheck := k.leftovers.stopStraySleeps(&k.tree)
		wakeAt = min(wakeAt, nextCheck)
	}
	return wakeAt
}

// kill sends SIGKILL to the whole tree, once.
func (k *keeper) kill() {
	sweep, survivorsChanged := k.killing.Sweep(&k.tree)
	if k.killing.Sweeps == 1 {
		k.report(protocol.Event{Kind: protocol.Killing, Text: sweep.Killed()})
	}
	if survivorsChanged {
		survivors := k.killing.Survivors
		k.report(protocol.Event{
			Kind:       protocol.Survivors,
			Text:       survivors.Error(),
			Unkillable: errors.Is(survivors, tree.ErrUnkillable),
		})
	}
}
