package guard

import (
	"slices"
	"syscall"

	"leaderexec/internal/clock"
)

// A job is stopped as a container runtime would stop it: only its command gets the stop
// signal, since many programs stop their own workers in a certain order. The rest get
// it once the command has exited, or else for the last quarter of the time until SIGKILL.

// lastQuarter is when the last quarter of the time until killAt begins.
func lastQuarter(now, killAt clock.Instant) clock.Instant {
	if killAt == clock.Never {
		return clock.Never
	}
	return killAt.Add(-max(killAt.Sub(now), 0) / 4)
}

// forward sends a signal to the command alone.
func (k *keeper) forward(sig syscall.Signal) {
	k.reap()
	if k.command == 0 {
		return
	}
	command := lookUp(k.command)
	command.stopped = command.stopped && (sig == syscall.SIGTERM || sig == syscall.SIGINT || sig == k.stopSignal)
	var pass sweep
	pass.signal(command, sig)
	k.review(pass)
}

func (k *keeper) askToStop(sig syscall.Signal, delivered bool) {
	k.reap()
	if k.command == 0 {
		return
	}
	repeated := sig == k.stopSignal && !k.tree.firstSignal(lookUp(k.command))
	if !repeated && !delivered {
		k.forward(sig)
	}
}

// stop begins to stop the tree. From everyoneAt on, no process is spared the stop signal.
func (k *keeper) stop(everyoneAt clock.Instant) {
	leftBehind := k.command == 0 && k.hook == 0 && !k.stopping
	k.stopping, k.everyoneAt = true, min(k.everyoneAt, everyoneAt)
	if found := k.sendStopSignal(); leftBehind && len(found) > 0 {
		k.report(message{kind: reportLeftovers, text: names(found)})
	}
}

// sendStopSignal signals the processes whose turn has come, once each, and returns them.
func (k *keeper) sendStopSignal() []process {
	now := clock.Now()
	k.sparing = false
	if now >= min(k.killAt, k.graceEnds) {
		return nil
	}
	everyone, session := now >= k.everyoneAt, ownSession()
	pass := k.tree.signalOnce(k.stopSignal, func(p process) bool {
		// A daemon's main process stands in for the command: its children wait for it to exit.
		due := p.session == session || p.parent == k.tree.root
		if k.command != 0 || k.hook != 0 {
			due = p.pid == k.command || p.pid == k.hook
		}
		k.sparing = k.sparing || !due && !everyone
		return due || everyone
	})
	// The command may yet start more.
	k.sparing = k.sparing || !everyone && (k.command != 0 || k.hook != 0)
	k.review(pass)
	return slices.Concat(pass.reached, pass.refused)
}
