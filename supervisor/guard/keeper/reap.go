package keeper

import (
	"slices"
	"syscall"

	"leaderexec/signals"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// maxReapsPerCall keeps a job that forks without end from holding the guard in one call of reap,
// where it would not check the deadlines.
const maxReapsPerCall = 4096

// reap collects the processes that have exited. It reports a command's exit, and the tree's end.
func (k *keeper) reap() {
	if !k.occupied {
		return
	}
	commandWasRunning := k.commandPID != 0
	childless := k.reapChildren()
	if childless && k.tree.GroupsAreEmpty() {
		k.treeEnded()
		return
	}
	commandExited := commandWasRunning && k.commandPID == 0
	if commandExited && !k.stopping {
		k.leftovers.survey(&k.tree) // This is the baseline for the first survey that is ordered.
	}
}

// reapChildren reports whether the kernel says that the main thread has no children. That is the
// only proof that the tree is empty.
func (k *keeper) reapChildren() (childless bool) {
	for range maxReapsPerCall {
		// WUNTRACED reports suspended children too.
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED|tree.OwnChildren, nil)
		if err == syscall.ECHILD {
			return true
		}
		if err != nil {
			k.reportFailure(waitFailed, tree.WaitError(err))
		}
		if pid <= 0 {
			return false
		}
		k.reaped = true
		switch {
		case status.Stopped():
			k.terminal.undoCtrlZ(pid, status.StopSignal())
		case k.isCommandOrHook(pid):
			k.commandOrHookExited(pid, status)
		default:
			k.lastLeftoverStatus = status
		}
	}
	return false
}

func (k *keeper) commandOrHookExited(pid int, status syscall.WaitStatus) {
	isHook := pid == k.hookPID
	k.report(protocol.Event{
		Kind:      protocol.Exited,
		Hook:      isHook,
		Status:    shellStatus(status),
		Asked:     k.stopping,
		Signalled: status.Signaled(),
	})
	k.lastLeftoverStatus = 0
	if isHook {
		k.hookPID = 0
		topLevel, _ := k.tree.TopLevel()
		k.leftovers.fromHooks = slices.DeleteFunc(topLevel, func(other int) bool { return other == k.commandPID })
	} else {
		k.commandPID = 0
	}
	if k.terminal.isLentTo(pid) {
		k.terminal.giveBack(k.tree.SupervisorGroup)
		k.terminal = nil
	}
}

// treeEnded prepares for the next command, and reports that the tree is empty.
func (k *keeper) treeEnded() {
	k.occupied = false
	k.stopState = notStopping
	k.tree.Reset()
	k.renewer.stop() // The release that follows Empty must be the last write to the Lease.
	k.report(protocol.Event{Kind: protocol.Empty, Status: shellStatus(k.lastLeftoverStatus)})
}

// shellStatus returns the exit status that a shell would report.
func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return signals.ExitStatus(status.Signal())
	}
	return status.ExitStatus()
}
