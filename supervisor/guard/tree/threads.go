package tree

import (
	"runtime"
	"sync"
)

// ReserveThreads makes sure that count threads exist in addition to those that are busy. The Go
// runtime needs a thread for each goroutine that is running or is inside a system call.
//
// Call it before starting a job. A job that forks up to the process limit leaves no room for
// another thread, and the runtime crashes if it cannot create one. It never frees an idle one.
func ReserveThreads(count int) {
	// Each goroutine occupies a thread of its own until all have one. Then they return.
	var locked, returned sync.WaitGroup
	locked.Add(count)
	for range count {
		returned.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	returned.Wait() // Until its goroutine has returned, a thread is not free for other work.
}
