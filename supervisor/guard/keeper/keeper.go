package keeper

import (
	"bytes"
	"encoding/gob"
	"os"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// A keeper is the state of the guard process. Only the main thread uses it.
type keeper struct {
	setup protocol.Setup

	// socket connects to the supervisor.
	socket *os.File
	// outbox holds the events that encoder has written. It is sent once in each round of the loop,
	// so that a command's exit and the end of its tree arrive together.
	outbox  bytes.Buffer
	encoder *gob.Encoder
	// reported holds the kinds of failure that have been reported, so that none is repeated.
	reported map[failureKind]bool

	alarm *clock.Alarm
	// childChanged receives SIGCHLD.
	childChanged chan os.Signal
	received     *signalLog

	// stopAt and killAt are the Lease's deadlines, and serial is their serial number.
	stopAt, killAt clock.Instant
	serial         uint64
	// overdue is set, permanently, once a deadline has passed.
	overdue bool

	tree tree.Tree
	// occupied is set from the start of a process until the tree is known to be empty.
	occupied bool
	// commandPID and hookPID are 0 unless the job's command, or a hook, is running.
	commandPID, hookPID int
	// reaped is set if a process has been reaped since the deadlines were last enforced.
	reaped bool
	// lastLeftoverStatus is the status of the last process that has ended since the command did.
	lastLeftoverStatus syscall.WaitStatus
	stopState

	// pipe is a warm job's pipe, until that is closed.
	pipe *pipe
	// terminal is nil unless a command has been given the terminal.
	terminal *terminal
	renewer  renewer

	// dismissed is set once the supervisor has told the guard to exit.
	dismissed bool
	// orphaned is set once the supervisor has gone without doing that.
	orphaned bool
	// detached is set once the tree is to keep running without the guard.
	detached bool
}

func newKeeper(supervisorGroup int) *keeper {
	k := &keeper{
		reported:     map[failureKind]bool{},
		childChanged: make(chan os.Signal, 1),
		received:     newSignalLog(),
		stopAt:       clock.Never,
		killAt:       clock.Never,
		stopState:    notStopping,
	}
	k.encoder = gob.NewEncoder(&k.outbox)
	k.tree = tree.Tree{
		Root:            os.Getpid(),
		SupervisorGroup: supervisorGroup,
		Excludes:        func(pid int) bool { return pid == k.renewer.pid },
	}
	return k
}

// pollInterval is how often to check for the end of the leftovers, on a system that does not
// announce it.
const pollInterval = 20 * time.Millisecond

// serve is the guard's loop. It runs until the supervisor has finished with the guard and the tree
// is gone, and returns the guard's exit status.
func (k *keeper) serve(orders <-chan protocol.Order) int {
	for k.takesOrders() || k.occupied {
		k.handleNextInput(orders)
		if k.detached {
			// Without the event Detached, the supervisor would treat this exit as a failure.
			_ = k.flushEvents()
			return 0
		}
		wakeAt := k.enforce()
		if tree.NeedsPolling && k.occupied && !k.commandOrHookRuns() {
			wakeAt = min(wakeAt, clock.Now().Add(pollInterval))
		}
		k.alarm.Set(wakeAt)
		err := k.flushEvents()
		if err != nil && !protocol.PeerIsGone(err) {
			return exitFailure // The supervisor has missed an event, and must take over the tree.
		}
	}
	if k.orphaned {
		return k.releaseLease()
	}
	return 0
}

// handleNextInput waits for an order, a signal or the alarm.
func (k *keeper) handleNextInput(orders <-chan protocol.Order) {
	if !k.takesOrders() {
		orders = nil
	}
	select {
	case order, open := <-orders:
		if open {
			k.handleOrder(order)
		} else {
			k.orphaned = true
			k.killImmediately()
		}
	case sig := <-k.received.incoming:
		k.received.record(sig)
	case <-k.childChanged: // enforce reaps the child.
	case <-k.alarm.C: // enforce checks the time.
	}
}

func (k *keeper) takesOrders() bool { return !k.dismissed && !k.orphaned }

// commandOrHookRuns reports whether a process that the guard started itself is running. If none
// is, every process in the tree is a leftover.
func (k *keeper) commandOrHookRuns() bool { return k.commandPID != 0 || k.hookPID != 0 }

func (k *keeper) isCommandOrHook(pid int) bool { return pid == k.commandPID || pid == k.hookPID }
