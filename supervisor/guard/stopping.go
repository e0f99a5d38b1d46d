package guard

import (
	"slices"
	"syscall"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
)

// A job is stopped as a container runtime would stop it: only its command gets the stop
// signal, since many programs stop their own workers in a certain order. The rest get
// it once the command has exited, or else for the last quarter of the time until SIGKILL.

// forward sends a signal to the command, or to its group.
func (k *keeper) forward(order protocol.Signal) {
	k.reap()
	if k.command == 0 {
		return
	}
	command, sig := lookUp(k.command), order.Number
	if order.Group && command.group == k.command {
		_ = syscall.Kill(-k.command, sig)
		return
	}
	if order.Once && sig == k.setup.StopSignal && !k.tree.firstSignal(command) {
		return
	}
	command.stopped = command.stopped && (sig == syscall.SIGTERM || sig == syscall.SIGINT || sig == k.setup.StopSignal)
	var pass sweep
	pass.signal(command, sig)
	k.review(pass)
}

// noteDelivery keeps the stop signal from those who have had it from its sender.
func (k *keeper) noteDelivery(order protocol.Delivered) {
	if order.Number != k.setup.StopSignal || k.command == 0 {
		return
	}
	members, _ := k.tree.members(func(int) {}, childrenOf)
	group := lookUp(k.command).group
	for _, p := range members {
		if order.Group && p.group == group {
			k.tree.firstSignal(p)
		} else if !order.Group && p.pid != k.command {
			k.probablySignalled = append(k.probablySignalled, p.pid)
		}
	}
}

// stop begins to stop the tree. From everyoneAt on, no process is spared the stop signal.
func (k *keeper) stop(everyoneAt clock.Instant) {
	leftBehind := k.command == 0 && k.hook == 0 && !k.stopping
	k.stopping, k.everyoneAt = true, min(k.everyoneAt, everyoneAt)
	if found := k.sendStopSignal(); leftBehind && len(found) > 0 {
		k.report(protocol.Event{Kind: protocol.Leftovers, Text: names(found)})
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
	pass := k.tree.signalOnce(k.setup.StopSignal, func(p process) bool {
		// A daemon's main process stands in for the command: its children wait for it to exit.
		due := (p.session == session || p.parent == k.tree.root) && !slices.Contains(k.probablySignalled, p.pid)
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
