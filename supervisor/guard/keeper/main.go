package keeper

import (
	"encoding/gob"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// exitFailure is the exit status of a guard that has failed. On any status but 0, the supervisor
// kills the tree itself.
const exitFailure = 125

// reservedThreads is the number of threads that a helper process creates in advance; see
// [tree.ReserveThreads]. The main thread does the guard's work. These are for its socket, its timer
// and forking the renewer.
const reservedThreads = 4

// The helper processes run inside init, and never reach main. There are two reasons:
//
//   - It skips the initialisation of client-go and the metrics library, which would double their
//     start-up time and memory. Do not import net here: that would put this init after theirs.
//   - Go runs init on the main thread, which never exits. A command's PDEATHSIG fires when the
//     thread that forked it exits.
func init() {
	if len(os.Args) == 0 {
		return
	}
	switch os.Args[0] {
	case tree.GuardName:
		syscall.Exit(runGuard(os.Args[1:]))
	case tree.ListenerName:
		syscall.Exit(runListener())
	}
}

// runGuard is the guard's main function, and returns its exit status. The arguments are the
// descriptor of its socket, the supervisor's process group, and "warm" if the job is warm.
func runGuard(args []string) int {
	if len(args) < 2 {
		return exitFailure
	}
	socket, _ := strconv.Atoi(args[0])
	supervisorGroup, _ := strconv.Atoi(args[1])
	warm := len(args) > 2

	k := newKeeper(supervisorGroup)
	err := k.prepareProcess(socket, warm)
	k.socket = os.NewFile(uintptr(socket), "supervisor")
	if err != nil {
		k.report(protocol.Event{Kind: protocol.Failure, Text: "the guard process cannot start: " + err.Error()})
		_ = k.flushEvents()
		return exitFailure
	}
	k.tree.Children = tree.OpenChildList(os.Getpid())
	k.catchSignals()
	tree.ReserveThreads(reservedThreads)
	return k.serve(readOrders(k.socket))
}

// prepareProcess makes the system calls without which the guard cannot work.
func (k *keeper) prepareProcess(socket int, warm bool) error {
	syscall.CloseOnExec(socket)
	var err error
	if warm {
		// This must come before anything is opened, while low descriptors are free.
		k.pipe, err = receivePipe(socket)
		if err != nil {
			return err
		}
	}
	tree.Rename(tree.GuardName)
	k.alarm, err = clock.NewAlarm()
	if err != nil {
		return err
	}
	// os.NewFile uses Go's poller, rather than a thread, for a descriptor that is non-blocking.
	if err := syscall.SetNonblock(socket, true); err != nil {
		return err
	}
	return tree.AdoptOrphans()
}

// discardedSignals receives the signals that are caught only to make them harmless. Nothing reads it.
var discardedSignals = make(chan os.Signal, 1)

// catchSignals keeps signals from ending or suspending the guard, which obeys only the supervisor.
// They are caught rather than ignored, because commands would inherit ignoring them.
func (k *keeper) catchSignals() {
	signal.Notify(k.childChanged, syscall.SIGCHLD)
	signal.Notify(k.received.incoming, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	signal.Notify(discardedSignals, syscall.SIGABRT, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
}

// readOrders returns the supervisor's orders. The channel closes when the supervisor has gone.
// The goroutine is not joined: it may be blocked in a read until the process exits.
func readOrders(socket *os.File) <-chan protocol.Order {
	orders := make(chan protocol.Order, 16)
	go func() {
		defer close(orders)
		decoder := gob.NewDecoder(socket)
		for {
			var batch []protocol.Order
			if err := decoder.Decode(&batch); err != nil {
				return
			}
			for _, order := range batch {
				orders <- order
			}
		}
	}()
	return orders
}
