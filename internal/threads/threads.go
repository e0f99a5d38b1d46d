// Package threads makes threads while there is still room for them. Go's runtime
// dies if it cannot have one, but it keeps idle ones for ever.
package threads

import (
	"runtime"
	"sync"
)

// Reserve returns once this many threads exist besides those that are busy. The
// runtime needs one for each goroutine that runs or is inside a system call.
func Reserve(count int) {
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
