package signals

import (
	"syscall"
	"unsafe"
)

// The real-time signals, SIGRTMIN to SIGRTMAX, as glibc and container runtimes number them.
const (
	firstRealTime = 34
	lastSignal    = 64
)

// reserved are the signals that Go leaves to C libraries, and therefore cannot catch. Go uses 33
// itself.
var reserved = []syscall.Signal{32, 34}

// sigaction is the kernel's struct sigaction, on amd64 and arm64.
type sigaction struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

// Values of sigaction.handler: SIG_DFL and SIG_IGN.
const (
	handlerDefault = 0
	handlerIgnore  = 1
)

// setReservedIgnored calls rt_sigaction directly, because os/signal does nothing for these signals.
func setReservedIgnored(ignored bool) {
	action := sigaction{handler: handlerDefault}
	if ignored {
		action.handler = handlerIgnore
	}
	for _, sig := range reserved {
		// This fails only for an invalid argument. The signal then stays fatal, which is safe.
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION,
			uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, unsafe.Sizeof(action.mask), 0, 0)
	}
}

// awaitHandlers waits until no thread is still handling a signal that it has taken from the kernel.
// It makes every thread call getpid, which a thread can do only after it has left its handler.
// In a build with cgo this does nothing, which leaves a race of a few instructions.
func awaitHandlers() { _, _, _ = syscall.AllThreadsSyscall(syscall.SYS_GETPID, 0, 0, 0) }
