package signals

import (
	"syscall"
	"unsafe"
)

// The real-time signals, as glibc and container runtimes number them.
const realTime, highest = 34, 64

// reserved are left to C libraries by Go, which therefore cannot catch them. It uses 33 itself.
var reserved = []syscall.Signal{32, 34}

// setReserved goes around os/signal, which does nothing for these.
func setReserved(ignored bool) {
	var action struct {
		handler, flags, restorer uintptr
		mask                     uint64
	}
	if ignored {
		action.handler = 1 // SIG_IGN
	}
	for _, sig := range reserved {
		// Only an invalid argument fails, and then the signal stays fatal, which is safe.
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, highest/8, 0, 0)
	}
}

// awaitHandlers returns once no thread has a signal that it has taken from the
// kernel but not yet handled: each must leave its handler to make this call.
// A build with cgo cannot do this, and keeps a window of a few instructions.
func awaitHandlers() { _, _, _ = syscall.AllThreadsSyscall(syscall.SYS_GETPID, 0, 0, 0) }
