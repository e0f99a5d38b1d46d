package keeper

import (
	"slices"
	"syscall"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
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
	command, sig := tree.LookUp(k.command), order.Number
	if order.Group && command.Group == k.command {
		_ = syscall.Kill(-k.command, sig)
		return
	}
	if order.Once && sig == k.setup.StopSignal && !k.tree.FirstSignal(command) {
		return
	}
	command.Stopped = command.Stopped && (sig == syscall.SIGTERM || sig == syscall.SIGINT || sig == k.setup.StopSignal)
	var pass tree.Sweep
	pass.Signal(command, sig)
	k.review(pass)
}

// noteDelivery keeps the stop signal from those who have had it from its sender.
func (k *keeper) noteDelivery(order protocol.Delivered) {
	if order.Number != k.setup.StopSignal || k.command == 0 {
		return
	}
	members, _ := k.tree.Members(func(int) {}, tree.ChildrenOf)
	group := tree.LookUp(k.command).Group
	for _, p := range members {
		if order.Group && p.Group == group {
			k.tree.FirstSignal(p)
		} else if !order.Group && p.PID != k.command {
			k.probablySignalled = append(k.probablySignalled, p.PID)
		}
	}
}

// stop begins to stop the tree. From everyoneAt on, no process is spared the stop signal.
func (k *keeper) stop(everyoneAt clock.Instant) {
	leftBehind := k.command == 0 && k.hook == 0 && !k.stopping
	k.stopping, k.everyoneAt = true, min(k.everyoneAt, everyoneAt)
	pass := k.sendStopSignal()
	if leftBehind && len(pass.Reached)+len(pass.Refused) > 0 {
		k.report(protocol.Event{Kind: protocol.Leftovers, Text: tree.Names(k.tree.WithoutStraySleeps(pass))})
		k.leftovers.startStoppingSleeps()
	}
}

// sendStopSignal signals the processes whose turn has come, once each.
func (k *keeper) sendStopSignal() tree.Sweep {
	now := clock.Now()
	k.sparing = false
	if now >= min(k.killAt, k.graceEnds) {
		return tree.Sweep{}
	}
	everyone, session := now >= k.everyoneAt, ownSession()
	pass := k.tree.SignalOnce(k.setup.StopSignal, func(p tree.Process) bool {
		// A daemon's main process stands in for the command: its children wait for it to exit.
		due := (p.Session == session || p.Parent == k.tree.Root) && !slices.Contains(k.probablySignalled, p.PID)
		if k.command != 0 || k.hook != 0 {
			due = p.PID == k.command || p.PID == k.hook
		}
		k.sparing = k.sparing || !due && !everyone
		return due || everyone
	})
	// The command may yet start more.
	k.sparing = k.sparing || !everyone && (k.command != 0 || k.hook != 0)
	k.review(pass)
	return pass
}
