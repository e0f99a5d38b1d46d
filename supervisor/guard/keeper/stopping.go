package keeper

import (
	"slices"
	"syscall"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// A job is stopped as a container runtime would stop it. At first only its command gets the stop
// signal, because many programs stop their own workers in a particular order. The other processes
// get it once the command has exited, or else for the last quarter of the time until SIGKILL.

// stopState is the progress of stopping the tree. It is reset when the tree becomes empty.
type stopState struct {
	// stopping is set once the guard has begun to stop or kill the tree.
	stopping bool
	// graceEnds is the kill time of a stop that the supervisor has ordered.
	graceEnds clock.Instant
	// signalPending is set while some process may still be owed the stop signal.
	signalPending bool
	// everyoneAt is when every process gets the stop signal, if it has not had it.
	everyoneAt clock.Instant
	// probablySignalled holds the processes that have probably had the stop signal from someone
	// else. They get it from the guard only at everyoneAt.
	probablySignalled []int
	// refusal describes the first signal that the kernel refused.
	refusal error

	killing   tree.KillProgress
	leftovers leftovers
}

var notStopping = stopState{graceEnds: clock.Never, everyoneAt: clock.Never}

// stop carries out the supervisor's order to stop the tree.
func (k *keeper) stop(order protocol.Stop) {
	k.reap()
	if k.occupied {
		k.graceEnds = min(k.graceEnds, order.KillAt)
		k.beginStopping(order.EveryoneAt)
	}
}

// stopOverdueTree begins a stop at the stop deadline, or shortens one that is in progress.
func (k *keeper) stopOverdueTree() {
	everyoneAt := protocol.LastQuarter(clock.Now(), k.killAt)
	if k.stopping {
		k.everyoneAt = min(k.everyoneAt, everyoneAt)
	} else {
		k.beginStopping(everyoneAt)
	}
}

// beginStopping sends the first stop signals. By everyoneAt, every process will have had one.
func (k *keeper) beginStopping(everyoneAt clock.Instant) {
	onlyLeftovers := !k.stopping && !k.commandOrHookRuns()
	k.stopping = true
	k.everyoneAt = min(k.everyoneAt, everyoneAt)
	sweep := k.sendStopSignal()
	foundAny := len(sweep.Reached) > 0 || len(sweep.Refused) > 0
	if onlyLeftovers && foundAny {
		names := tree.Names(k.tree.WithoutStraySleeps(sweep))
		k.report(protocol.Event{Kind: protocol.Leftovers, Text: names})
		k.leftovers.startStoppingSleeps()
	}
}

// continueStopping signals the processes that have become due, through an exit or through the
// passing of everyoneAt. It returns when to call it again.
func (k *keeper) continueStopping() (wakeAt clock.Instant) {
	if !k.signalPending {
		return clock.Never
	}
	exitMadeOthersDue := k.reaped && !k.commandOrHookRuns()
	if exitMadeOthersDue || clock.Now() >= k.everyoneAt {
		k.sendStopSignal()
	}
	if !k.signalPending {
		return clock.Never
	}
	return k.everyoneAt
}

// sendStopSignal sends the stop signal to each process that is due for it, and has not had it.
func (k *keeper) sendStopSignal() tree.Sweep {
	now := clock.Now()
	k.signalPending = false
	if now >= k.killTime() {
		return tree.Sweep{}
	}
	everyone := now >= k.everyoneAt
	session := ownSession()
	sweep := k.tree.SignalOnce(k.setup.StopSignal, func(p tree.Process) bool {
		if everyone || k.isDueEarly(p, session) {
			return true
		}
		k.signalPending = true
		return false
	})
	if !everyone && k.commandOrHookRuns() {
		k.signalPending = true // The command may still start more processes.
	}
	k.reportSweepFailures(sweep)
	return sweep
}

// isDueEarly reports whether p gets the stop signal before everyoneAt. session is the job's.
func (k *keeper) isDueEarly(p tree.Process, session int) bool {
	if k.commandOrHookRuns() {
		return k.isCommandOrHook(p.PID)
	}
	if slices.Contains(k.probablySignalled, p.PID) {
		return false
	}
	// A process in another session belongs to a daemon. The daemon's main process is treated like
	// the command: its children are signalled once it has exited, and the guard is their parent.
	return p.Session == session || p.Parent == k.tree.Root
}

// forward sends a signal to the command, or to its process group.
func (k *keeper) forward(order protocol.Signal) {
	k.reap()
	if k.commandPID == 0 {
		return
	}
	command := tree.LookUp(k.commandPID)
	sig := order.Number
	if order.Group && command.Group == k.commandPID {
		_ = syscall.Kill(-k.commandPID, sig)
		return
	}
	isStopSignal := sig == k.setup.StopSignal
	if order.Once && isStopSignal {
		if k.tree.WasSignalled(command) {
			return
		}
		k.tree.MarkSignalled(command)
	}
	// Sweep.Signal resumes a process that is marked as suspended. Only a request to stop may do that.
	asksToStop := isStopSignal || sig == syscall.SIGTERM || sig == syscall.SIGINT
	if !asksToStop {
		command.Stopped = false
	}
	var sweep tree.Sweep
	sweep.Signal(command, sig)
	k.reportSweepFailures(sweep)
}

// recordDelivery records which processes have had the stop signal from someone else.
func (k *keeper) recordDelivery(order protocol.Delivered) {
	if order.Number != k.setup.StopSignal || k.commandPID == 0 {
		return
	}
	members, _ := k.tree.Members()
	commandsGroup := tree.LookUp(k.commandPID).Group
	for _, p := range members {
		switch {
		case order.Group && p.Group == commandsGroup:
			k.tree.MarkSignalled(p)
		case !order.Group && p.PID != k.commandPID:
			k.probablySignalled = append(k.probablySignalled, p.PID)
		}
	}
}
