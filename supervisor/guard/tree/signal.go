package tree

import (
	"errors"
	"syscall"
)

// A Sweep is the result of one pass of signalling over a tree.
type Sweep struct {
	// Reached holds the live processes that were signalled.
	Reached []Process
	// Refused holds the live processes that the kernel refused to signal.
	Refused []Process
	// ListErr is set if the process table could not be read. The pass may then have missed
	// processes below the top level.
	ListErr error

	// errno is the reason for the last refusal.
	errno   syscall.Errno
	members []Process
	// firstKilled is the first process that Kill found. It was looked up before it was killed,
	// because it may be reaped before the members are listed.
	firstKilled Process
}

// Signal sends sig to p, and records the result.
func (s *Sweep) Signal(p Process, sig syscall.Signal) {
	err := syscall.Kill(p.PID, sig)
	errno, refused := errors.AsType[syscall.Errno](err)
	if p.Zombie || errno == syscall.ESRCH {
		return
	}
	if refused {
		s.Refused = append(s.Refused, p)
		s.errno = errno
		return
	}
	s.Reached = append(s.Reached, p)
	if p.Stopped && sig != syscall.SIGKILL {
		// A suspended process cannot act on the signal until it continues.
		_ = syscall.Kill(p.PID, syscall.SIGCONT)
	}
}

// Refusal returns an error that names the refused processes and wraps [ErrUnkillable], or nil if
// none was refused.
func (s *Sweep) Refusal() error {
	if len(s.Refused) == 0 {
		return nil
	}
	return refusedError(s.Refused, s.errno)
}

// WasSignalled reports whether p has had the stop signal.
func (t *Tree) WasSignalled(p Process) bool {
	started, found := t.signalled[p.PID]
	return found && started == p.Started
}

// MarkSignalled records that p has had the stop signal.
func (t *Tree) MarkSignalled(p Process) {
	if t.signalled == nil {
		t.signalled = map[int]uint64{}
	}
	t.signalled[p.PID] = p.Started
}

// SignalOnce sends the stop signal sig to each member that selects accepts, unless the member has
// already had it.
func (t *Tree) SignalOnce(sig syscall.Signal, selects func(Process) bool) Sweep {
	var sweep Sweep
	sweep.members, sweep.ListErr = t.Members()
	// If the job runs another leaderexec, that one passes the signal on to its own job, which must
	// not get it twice. So its helper processes and their descendants are skipped.
	nested := map[int]bool{}
	for _, p := range sweep.members {
		nested[p.PID] = p.isHelper() || nested[p.Parent]
		if nested[p.PID] {
			continue
		}
		if selects(p) && !t.WasSignalled(p) {
			t.MarkSignalled(p)
			sweep.Signal(p, sig)
		}
	}
	return sweep
}
