package signals

import "syscall"

// highest is the last real-time signal.
const highest = 64

// awaitHandlers returns once no thread has a signal that it has taken from the
// kernel but not yet handled: each must leave its handler to make this call.
// A build with cgo cannot do this, and keeps a window of a few instructions.
func awaitHandlers() { _, _, _ = syscall.AllThreadsSyscall(syscall.SYS_GETPID, 0, 0, 0) }
