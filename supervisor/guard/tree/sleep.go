package tree

import (
	"slices"
	"syscall"
)

func (p Process) isSleep() bool { return p.name == "sleep" && !p.Zombie }

// IsStraySleep reports whether p is a sleep that has no parent or child among the tree's members.
// Nothing waits for such a process, so it has no work to lose.
func (t *Tree) IsStraySleep(p Process, members []Process) bool {
	isChild := func(other Process) bool { return other.Parent == p.PID && !other.Zombie }
	return p.isSleep() && p.Parent == t.Root && !slices.ContainsFunc(members, isChild)
}

// KillStraySleeps uses SIGKILL, since a background process may have inherited an ignored stop signal.
func (t *Tree) KillStraySleeps() {
	heads, err := t.Heads()
	if err == nil && !slices.ContainsFunc(heads, func(pid int) bool { return LookUp(pid).isSleep() }) {
		return // The usual case needs no reading of the whole process table.
	}
	members, _ := t.Members(func(int) {}, ChildrenOf)
	for _, p := range members {
		if t.IsStraySleep(p, members) && !p.Working {
			_ = syscall.Kill(p.PID, syscall.SIGKILL) // A refusal is reported when the tree is stopped.
		}
	}
}

// WithoutStraySleeps returns the processes that a pass has tried to signal, except for those.
func (t *Tree) WithoutStraySleeps(pass Sweep) []Process {
	reached := slices.DeleteFunc(slices.Clone(pass.Reached), func(p Process) bool { return t.IsStraySleep(p, pass.members) })
	return append(reached, pass.Refused...)
}
