package guard

import (
	"runtime"
	"sync"

	"leaderexec/internal/threads"
)

// A job that forks up to its limit leaves no room for a thread, so both processes
// make theirs before any job starts.
const (
	// The main thread does the guard's work. These are for its socket, its timer and the renewer's fork.
	guardThreads = 4
	// Two run Go code and one polls. The rest wait: for three guards, stderr, a credential plugin, or files.
	supervisorThreads = 11
	supervisorProcs   = 2
)

var reserveSupervisorThreads = sync.OnceFunc(func() {
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), supervisorProcs))
	threads.Reserve(supervisorThreads)
})
