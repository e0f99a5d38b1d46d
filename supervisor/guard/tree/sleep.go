package tree

import (
	"slices"
	"syscall"
)

// A stray sleep is a "sleep" process with neither a parent nor a child in the job, such as the
// timer that a script has left in the background. Nothing waits for it, so it has no work to lose.

func (p Process) isSleep() bool { return p.name == "sleep" && !p.Zombie }

// IsStraySleep reports whether p, one of the tree's members, is a stray sleep.
func (t *Tree) IsStraySleep(p Process, members []Process) bool {
	isLiveChild := func(other Process) bool { return other.Parent == p.PID && !other.Zombie }
	return p.isSleep() && p.Parent == t.Root && !slices.ContainsFunc(members, isLiveChild)
}

// KillStraySleeps kills each stray sleep that is asleep. It uses SIGKILL, because a background
// process may have been started with the stop signal ignored.
func (t *Tree) KillStraySleeps() {
	topLevel, err := t.TopLevel()
	isSleep := func(pid int) bool { return LookUp(pid).isSleep() }
	if err == nil && !slices.ContainsFunc(topLevel, isSleep) {
		return // In the usual case, there is no need to read the whole process table.
	}
	members, _ := t.Members()
	for _, p := range members {
		if t.IsStraySleep(p, members) && !p.Working {
			_ = syscall.Kill(p.PID, syscall.SIGKILL) // A refusal is reported when the tree is stopped.
		}
	}
}

// WithoutStraySleeps returns the processes that a sweep reached, other than stray sleeps, and all
// those that it was refused.
func (t *Tree) WithoutStraySleeps(sweep Sweep) []Process {
	isStray := func(p Process) bool { return t.IsStraySleep(p, sweep.members) }
	reached := slices.DeleteFunc(slices.Clone(sweep.Reached), isStray)
	return append(reached, sweep.Refused...)
}
