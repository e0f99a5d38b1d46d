package tree

import (
	"runtime"
	"sync"
)

// ReserveThreads creates threads while the process limit still allows it. The Go runtime
// dies if it cannot create one, but it never frees an idle one.
//
// It returns once this many threads exist besides those that are busy. The
// runtime needs one for each goroutine that runs or is inside a system call.
func ReserveThreads(count int) {
	var locked sync.WaitGroup
	locked.Add(count)
	for range count {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
}
