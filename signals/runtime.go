package signals

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// uncatchable are the signals that Catchable leaves out. Nobody can catch SIGKILL and SIGSTOP,
// SIGCHLD is about this process's own children, and the Go runtime uses SIGURG and SIGPROF.
var uncatchable = []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGCHLD, syscall.SIGURG, syscall.SIGPROF}

// Catchable lists the signals that come from other processes, and that a Go program can catch.
func Catchable() []syscall.Signal {
	var list []syscall.Signal
	for sig := syscall.Signal(1); sig <= lastSignal; sig++ {
		if !slices.Contains(uncatchable, sig) {
			list = append(list, sig)
		}
	}
	return list
}

// IgnoreReserved ignores the signals that Go reserves for C libraries. They cannot be caught, and
// would otherwise kill this process.
func IgnoreReserved() { setReservedIgnored(true) }

// RestoreReserved gives those signals their default action again.
func RestoreReserved() { setReservedIgnored(false) }

// Settle waits until the signals that have already been sent to this process are in their channels.
// For example, when every process of a service is signalled, the job's exit can otherwise be seen
// before leaderexec's own SIGTERM.
func Settle() {
	// The kernel delivers pending signals in order of their numbers. So once a SIGCHLD to ourselves
	// has arrived, it has delivered those with lower numbers.
	marker := make(chan os.Signal, 1)
	signal.Notify(marker, syscall.SIGCHLD)
	defer signal.Stop(marker) // Stop waits until the runtime has passed on every handled signal.
	if err := syscall.Kill(os.Getpid(), syscall.SIGCHLD); err != nil {
		return
	}
	<-marker
	awaitHandlers()
}
