package guard

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"leaderexec/internal/clock"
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

// tell reports the first trouble of its kind.
func (k *keeper) tell(kind trouble, err error) {
	if err == nil || k.told[kind] {
		return
	}
	k.told[kind] = true
	if !k.orphaned {
		k.report(message{kind: reportTrouble, text: err.Error()})
	} else if kind != signalRefused { // The renewer says that.
		go fmt.Fprintf(os.Stderr, "%s: error: %v\n", ProcessName, err) // A full stderr must not hold up a kill.
	}
}

// review reports what a pass could not do.
func (k *keeper) review(pass sweep) {
	if len(pass.refused) > 0 && k.refusal == nil {
		k.refusal = refusal(names(pass.refused), pass.refusal)
		k.tell(signalRefused, k.refusal)
	}
	if pass.blind != nil {
		k.tell(tableUnreadable, fmt.Errorf("cannot list the job's processes, so some may get SIGKILL without the stop signal: %w", pass.blind))
	}
}

func (k *keeper) forward(sig syscall.Signal) {
	if k.reap(); k.command == 0 {
		return
	}
	command := lookUp(k.command)
	command.stopped = command.stopped && (sig == syscall.SIGTERM || sig == syscall.SIGINT || sig == k.stopSignal)
	var pass sweep
	pass.signal(command, sig)
	k.review(pass)
}

// stop sends the stop signal to whatever has not had it yet.
func (k *keeper) stop() {
	leftBehind := k.command == 0 && k.hook == 0 && !k.stopping
	k.stopping = true
	if clock.Now() >= min(k.killAt, k.graceEnds) {
		return
	}
	pass := k.tree.signalOnce(k.stopSignal)
	if found := slices.Concat(pass.reached, pass.refused); leftBehind && len(found) > 0 {
		k.report(message{kind: reportLeftovers, text: names(found)})
	}
	k.review(pass)
}

// enforce does what the time calls for, and returns when to look again.
func (k *keeper) enforce() clock.Instant {
	k.checkDeadline()
	// A tree is killed before it is reaped: its zombies still name the groups of the living.
	due, begun := k.occupied && clock.Now() >= min(k.killAt, k.graceEnds), k.killing.sweeps > 0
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
		if k.stopping = true; !begun {
			k.kill()
		}
		next = clock.Now().Add(k.killing.pause())
	case k.overdue:
		if !k.stopping {
			k.stop()
		}
		next = min(k.killAt, k.graceEnds)
	}
	if k.overdue {
		k.keepLease()
	}
	return next
}

func (k *keeper) kill() {
	pass, news := k.killing.sweep(&k.tree)
	if k.killing.sweeps == 1 {
		k.report(message{kind: reportKilling, text: pass.killed()})
	}
	if news {
		report := message{kind: reportSurvivors, text: k.killing.survivors.Error()}
		if errors.Is(k.killing.survivors, ErrUnkillable) {
			report.a = 1
		}
		k.report(report)
	}
}

// keepLease has the Lease renewed for a tree that is past its deadline and may outlive it.
func (k *keeper) keepLease() {
	why := k.killing.survivors
	if why == nil && !k.orphaned {
		why = k.refusal // A frozen supervisor leaves little time after the kill deadline.
	}
	if why == nil || k.stopAt == clock.Never { // A warm standby has no Lease.
		return
	}
	if err := k.renewer.keepRunning(why); err != nil {
		k.tell(renewerFailed, fmt.Errorf("part of the job is still running, and the process that would renew its Lease cannot start yet: %w", err))
	}
}

// reap collects the dead, and reports the command's exit and the tree's end.
func (k *keeper) reap() {
	if !k.occupied {
		return
	}
	childless := false
	// The bound keeps a tree that breeds without end from hiding the deadline.
	for range 4096 {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED|ownChildren, nil)
		if childless = err == syscall.ECHILD; err != nil && !childless {
			k.tell(waitRefused, cannotWait(err))
		}
		if pid <= 0 {
			break
		}
		switch {
		case status.Stopped():
			k.terminal.resume(pid, status.StopSignal())
		case pid == k.command || pid == k.hook:
			k.exited(pid, status)
		default:
			k.lastOrphan = status
		}
	}
	if childless && k.tree.gone() {
		k.occupied, k.stopping, k.graceEnds, k.killing, k.refusal = false, false, clock.Never, killing{}, nil
		k.tree.forget()
		k.renewer.end()
		k.report(message{kind: reportEmpty, a: int64(k.lastOrphan)})
	}
}

func cannotWait(err error) error {
	return fmt.Errorf("cannot wait for the job's processes, so the Lease stays held: %w; allow the system call wait4", err)
}

func (k *keeper) exited(pid int, status syscall.WaitStatus) {
	report := message{kind: reportExited, a: int64(status)}
	if k.stopping {
		report.b = 1
	}
	if k.lastOrphan = 0; pid == k.hook {
		k.hook, report.kind = 0, reportHookExited
	} else {
		k.command = 0
	}
	if k.terminal.isWith(pid) {
		k.terminal.giveBack(k.callers)
		k.terminal = nil
	}
	k.report(report)
}
