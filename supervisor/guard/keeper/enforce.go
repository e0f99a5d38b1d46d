package keeper

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"leaderexec/internal/clock"
	"leaderexec/signals"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// A trouble is a kind of failure that the guard reports.
type trouble uint8

const (
	signalRefused trouble = iota
	tableUnreadable
	waitRefused
	renewerFailed
	pipeRefused
)

// complain reports the first trouble of its kind.
func (k *keeper) complain(kind trouble, err error) {
	if err == nil || k.complained[kind] {
		return
	}
	k.complained[kind] = true
	if !k.orphaned {
		k.report(protocol.Event{Kind: protocol.Trouble, Text: err.Error()})
	} else if kind != signalRefused { // The renewer process logs this itself.
		go fmt.Fprintf(os.Stderr, "%s: error: %v\n", tree.GuardName, err) // A full stderr must not hold up a kill.
	}
}

// review reports what a pass could not do.
func (k *keeper) review(pass tree.Sweep) {
	if len(pass.Refused) > 0 && k.refusal == nil {
		k.refusal = tree.Refusal(tree.Names(pass.Refused), pass.Refusal)
		k.complain(signalRefused, k.refusal)
	}
	if pass.Blind != nil {
		k.complain(tableUnreadable, fmt.Errorf("cannot list the job's processes, so some may get SIGKILL without the stop signal: %w", pass.Blind))
	}
}

// enforce does what the time calls for, and returns when to look again.
func (k *keeper) enforce() clock.Instant {
	k.checkDeadline()
	// A tree is killed before it is reaped: its zombies still name the groups of the living.
	due, begun := k.occupied && clock.Now() >= min(k.killAt, k.graceEnds), k.killing.Sweeps > 0
	if due && begun {
		k.kill()
	}
	k.reap()
	next := min(k.stopAt, k.killAt, k.graceEnds)
	switch {
	case !k.occupied && k.overdue:
		return clock.Never
	case !k.occupied:
		return next
	case due:
		k.stopping = true
		if !begun {
			k.kill()
		}
		next = clock.Now().Add(k.killing.Pause())
	case k.overdue:
		if everyoneAt := protocol.LastQuarter(clock.Now(), k.killAt); k.stopping {
			k.everyoneAt = min(k.everyoneAt, everyoneAt)
		} else {
			k.stop(everyoneAt)
		}
		next = min(k.killAt, k.graceEnds)
	}
	if k.sparing && !due {
		if k.reaped && k.command == 0 && k.hook == 0 || clock.Now() >= k.everyoneAt {
			k.sendStopSignal()
		}
		if k.sparing {
			next = min(next, k.everyoneAt)
		}
	}
	if k.command == 0 && k.hook == 0 && !due {
		next = min(next, k.leftovers.stopStraySleeps(&k.tree))
	}
	k.reaped = false
	if k.overdue {
		k.keepLease()
	}
	return next
}

func (k *keeper) kill() {
	pass, news := k.killing.Sweep(&k.tree)
	if k.killing.Sweeps == 1 {
		k.report(protocol.Event{Kind: protocol.Killing, Text: pass.Killed()})
	}
	if news {
		k.report(protocol.Event{Kind: protocol.Survivors, Text: k.killing.Survivors.Error(), Unkillable: errors.Is(k.killing.Survivors, tree.ErrUnkillable)})
	}
}

// keepLease has the Lease renewed for a tree that is past its deadline and may outlive it.
func (k *keeper) keepLease() {
	why := k.killing.Survivors
	if why == nil && !k.orphaned {
		why = k.refusal // Start early: if the supervisor is frozen, the Lease expires soon after the kill deadline.
	}
	if why == nil || k.stopAt == clock.Never { // A warm standby has no Lease.
		return
	}
	if err := k.renewer.keepRunning(why); err != nil {
		k.complain(renewerFailed, fmt.Errorf("part of the job is still running, and the process that would renew its Lease cannot start yet: %w", err))
	}
}

// reap collects the dead, and reports the command's exit and the tree's end.
func (k *keeper) reap() {
	if !k.occupied {
		return
	}
	childless, command := false, k.command
	// The loop is bounded, so that a job that forks without end cannot keep the guard from checking the deadline.
	for range 4096 {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED|tree.OwnChildren, nil)
		childless = err == syscall.ECHILD
		if err != nil && !childless {
			k.complain(waitRefused, tree.CannotWait(err))
		}
		if pid <= 0 {
			break
		}
		k.reaped = true
		switch {
		case status.Stopped():
			k.terminal.resume(pid, status.StopSignal())
		case pid == k.command || pid == k.hook:
			k.exited(pid, status)
		default:
			k.lastOrphan = status
		}
	}
	if childless && k.tree.Gone() {
		k.occupied, k.ending = false, notEnding
		k.tree.Forget()
		k.renewer.end()
		k.report(protocol.Event{Kind: protocol.Empty, Status: shellStatus(k.lastOrphan)})
	} else if command != k.command && !k.stopping {
		k.leftovers.survey(&k.tree) // The first survey is only a baseline for the next.
	}
}

func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return signals.ExitStatus(status.Signal())
	}
	return status.ExitStatus()
}

func (k *keeper) exited(pid int, status syscall.WaitStatus) {
	k.report(protocol.Event{Kind: protocol.Exited, Hook: pid == k.hook, Status: shellStatus(status), Asked: k.stopping, Signalled: status.Signaled()})
	k.lastOrphan = 0
	if pid == k.hook {
		k.hook = 0
		heads, _ := k.tree.Heads()
		k.leftovers.fromHooks = slices.DeleteFunc(heads, func(head int) bool { return head == k.command })
	} else {
		k.command = 0
	}
	if k.terminal.isWith(pid) {
		k.terminal.giveBack(k.callers)
		k.terminal = nil
	}
}
