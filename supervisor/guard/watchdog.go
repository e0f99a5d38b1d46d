package guard

import (
	"slices"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// pingTimeout is how long the guard may leave a Ping unanswered, once the watchdog has nothing left
// to kill. After that the guard is killed, and leaderexec reaps the tree itself.
const pingTimeout = 500 * time.Millisecond

// runWatchdog kills the tree at its kill time, whether or not the guard does. It returns when the
// guard is dead.
func (g *Guard) runWatchdog(alarm *clock.Alarm) {
	defer alarm.Close()
	children := tree.OpenChildList(g.process.PID)
	defer children.Close()
	for {
		wakeAt := g.enforce(children)
		alarm.Set(wakeAt)
		select {
		case <-g.dead:
			return
		case <-alarm.C:
		case <-g.wakeWatchdog:
		}
	}
}

// enforce kills the tree if its time has come, and returns when to call it again.
func (g *Guard) enforce(children tree.ChildList) (wakeAt clock.Instant) {
	// The tree must not be reported empty between the decision and the kill. Otherwise the kill
	// could hit the next command, such as --on-stopped.
	g.sweepMu.Lock()
	defer g.sweepMu.Unlock()
	target, wakeAt := g.planSweep()
	if target != nil {
		target.Children = children
		g.sweep(target)
	}
	return wakeAt
}

// planSweep counts another sweep if one is due. It returns the tree to kill, or nil, and when to
// look again.
func (g *Guard) planSweep() (target *tree.Tree, wakeAt clock.Instant) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.occupied() || g.reaped {
		return nil, clock.Never
	}
	now := clock.Now()
	wakeAt = g.killTime()
	if now >= g.killTime() {
		g.sweeps++
		// The guard normally kills the tree too, so the watchdog sweeps less often than it does.
		wakeAt = now.Add(min(10*tree.SweepDelay(g.sweeps), pingTimeout))
	}
	// Once killing has begun, a later deadline does not spare the rest of the tree.
	if g.sweeps == 0 {
		return nil, wakeAt
	}
	return &tree.Tree{Root: g.process.PID, SupervisorGroup: syscall.Getpgrp(), Commands: g.commands}, wakeAt
}

// sweep kills the tree once. If nothing is left to kill and the guard does not answer, it kills the
// guard too, which would otherwise never report the tree empty. The caller must hold sweepMu.
func (g *Guard) sweep(t *tree.Tree) {
	sweep := t.Kill()
	if g.killedByWatchdog == "" {
		g.killedByWatchdog = sweep.Killed()
	}
	// A hidden process may be a zombie, so it is no sign that the tree is still alive.
	treeIsAlive := slices.ContainsFunc(sweep.Reached, func(p tree.Process) bool { return !p.Hidden() })
	unanswered := g.ping()
	if unanswered > pingTimeout && !treeIsAlive {
		g.killGuard()
	}
}

// killTime returns when the tree must be killed. The caller must hold mu.
func (g *Guard) killTime() clock.Instant { return min(g.killAt, g.graceEnds) }

// takeKilledByWatchdog waits for a sweep that is in progress, and then returns and clears the names
// of the processes that the watchdog has killed.
func (g *Guard) takeKilledByWatchdog() string {
	g.sweepMu.Lock()
	defer g.sweepMu.Unlock()
	killed := g.killedByWatchdog
	g.killedByWatchdog = ""
	return killed
}

// ping sends a Ping, unless one is unanswered. It returns for how long the guard has not answered.
func (g *Guard) ping() (unanswered time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pingedAt == 0 {
		g.pingedAt = clock.Now()
		g.outbox = append(g.outbox, protocol.Ping{})
		wake(g.wakeWriter)
	}
	return clock.Now().Sub(g.pingedAt)
}

func (g *Guard) killGuard() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.reaped {
		// This cannot be refused, since the guard is our own child and runs as the same user.
		_ = syscall.Kill(g.process.PID, syscall.SIGKILL)
	}
}
