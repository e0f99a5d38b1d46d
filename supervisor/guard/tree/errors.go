package tree

import (
	"errors"
	"fmt"
	"syscall"
)

// ErrUnkillable is wrapped by errors about processes that the kernel does not let leaderexec
// signal. Its text is the remedy, which ends their message.
var ErrUnkillable = errors.New(
	"it may signal another user's process only with CAP_KILL; grant that, or run leaderexec as the job's user")

// WaitError explains a failure of wait4.
func WaitError(err error) error {
	return fmt.Errorf("cannot wait for the job's processes, so the Lease stays held: %w; "+
		"allow the system call wait4", err)
}

func refusedError(refused []Process, errno syscall.Errno) error {
	return fmt.Errorf("leaderexec cannot signal %s: %w; %w", Names(refused), errno, ErrUnkillable)
}

func stuckError(survivors []Process) error {
	names := Names(survivors)
	if names == "" {
		names = "a process that /proc does not show"
	}
	return fmt.Errorf("%s survives SIGKILL, and may be stuck in the kernel", names)
}
