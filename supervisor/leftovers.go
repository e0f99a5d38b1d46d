package supervisor

import (
	"time"

	"leaderexec/supervisor/term"
)

// How long leftovers may run without --linger.
const (
	lingerAfterSuccess = 5 * time.Second
	lingerAfterFailure = time.Second
	// maxFinishTime applies after a success, for as long as the leftovers are busy.
	maxFinishTime = 10 * time.Minute
)

// A LeftoverPolicy says what happens to the processes that COMMAND leaves behind when it exits.
type LeftoverPolicy struct {
	// Linger is how long they may keep running. If it is nil, the time depends on how COMMAND
	// ended, and having to stop them is reported as an error.
	Linger *time.Duration
	// Detach leaves them running without the Lease, if COMMAND exits with status 0.
	Detach bool
	// CanDetach is set if the other flags would allow Detach. It only affects the advice in messages.
	CanDetach bool
}

// lingerAfter returns how long leftovers get to finish by themselves after the given exit.
func (p LeftoverPolicy) lingerAfter(exit term.Exit) time.Duration {
	switch {
	case p.Linger != nil:
		return *p.Linger
	case exit.Signalled:
		return 0
	case exit.Status == 0:
		return lingerAfterSuccess
	}
	return lingerAfterFailure
}

// timeToFinishWork returns how far the linger time may be extended for leftovers that are busy.
func (p LeftoverPolicy) timeToFinishWork() time.Duration {
	if p.Linger != nil {
		return 0
	}
	return maxFinishTime
}
