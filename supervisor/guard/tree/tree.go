// Package tree finds, signals and kills the descendants of a process.
package tree

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The names of leaderexec's helper processes, as argv[0] and as ps shows them. They do not
// contain leaderexec's own, so that killing or stopping that by name leaves them to act.
const (
	GuardName    = "leader-guard"
	ListenerName = "leader-signals"
)

// A Process is one row of the kernel's table. Of one that /proc hides, only the
// ID, the group and the session are known.
type Process struct {
	PID, Parent, Group, Session int
	name                        string
	// Started tells a process from an earlier one with the same ID.
	Started         uint64
	Stopped, Zombie bool
	// Working is set if it wants the processor, or waits for a disk.
	Working bool
	// CPU includes the time of its dead children.
	CPU time.Duration
}

// Hidden reports whether /proc hides the process.
func (p Process) Hidden() bool { return p.name == "" }

// LookUp always gives a process that can be signalled.
func LookUp(pid int) Process {
	p, visible := ReadProcess(pid)
	if !visible {
		p.PID = pid
		p.Group, _ = syscall.Getpgid(pid) // One that has gone is in group -1, which is never signalled.
		p.Session, _ = unix.Getsid(pid)
	}
	return p
}

// A Tree is the descendants of root. Listing it finds processes to signal, and
// never shows that none is left: only having no children does.
type Tree struct {
	Root int
	// Children are those of root's main thread, which every orphan comes back to.
	Children ChildList
	// Callers is the supervisor's group. On a terminal the job shares it, and it is never signalled whole.
	Callers int
	// Spares keeps a child of root, and its descendants, out of the tree.
	Spares func(pid int) bool
	// Commands were started in the tree since it was last empty.
	Commands  []int
	signalled map[int]uint64
}

// A Sweep is what one pass over a tree came to.
type Sweep struct {
	members []Process
	// first was looked at before it was killed, and may have been reaped before the rest were listed.
	first Process
	// reached and refused hold the living, by whether the kernel let them be signalled.
	Reached, Refused []Process
	Refusal          syscall.Errno
	// Blind is why the pass may have missed processes that are not root's children.
	Blind error
}

// Signal sends sig, and notes the result.
func (s *Sweep) Signal(p Process, sig syscall.Signal) {
	errno, failed := errors.AsType[syscall.Errno](syscall.Kill(p.PID, sig))
	switch {
	case p.Zombie, errno == syscall.ESRCH:
	case failed:
		s.Refused, s.Refusal = append(s.Refused, p), errno
	default:
		s.Reached = append(s.Reached, p)
		if p.Stopped && sig != syscall.SIGKILL {
			_ = syscall.Kill(p.PID, syscall.SIGCONT) // It could not otherwise act on the signal.
		}
	}
}

// Killed names what a pass of kill has found.
func (s *Sweep) Killed() string {
	if s.first.PID == 0 {
		return ""
	}
	rest := slices.DeleteFunc(slices.Clone(s.members), func(p Process) bool { return p.PID == s.first.PID || p.Hidden() && p.Group < 0 })
	return Names(append([]Process{s.first}, rest...))
}

// Forget is for when the tree has become empty.
func (t *Tree) Forget() { t.Commands, t.signalled = nil, nil }

func (t *Tree) spared(pid int) bool { return t.Spares != nil && t.Spares(pid) }

// Heads lists root's children that are in the tree, newest first. It opens nothing.
func (t *Tree) Heads() ([]int, error) {
	pids, err := t.Children.read()
	slices.Reverse(pids)
	return slices.DeleteFunc(pids, t.spared), err
}

// Members lists the tree, parents first. It shows each head to found as soon as
// it is known, and asks hiddenIn for children that the table lacks.
func (t *Tree) Members(found func(pid int), hiddenIn func(parent int) []int) ([]Process, error) {
	heads, unlisted := t.Heads()
	for _, pid := range heads {
		found(pid)
	}
	rows, children := map[int]Process{}, map[int][]int{}
	blind := eachProcess(func(p Process) {
		rows[p.PID], children[p.Parent] = p, append(children[p.Parent], p.PID)
		if unlisted != nil && p.Parent == t.Root && !t.spared(p.PID) || t.strayed(p) {
			found(p.PID)
			heads = append(heads, p.PID)
		}
	})
	var members []Process
	inside := map[int]bool{}
	add := func(parent int, pids []int) {
		for _, pid := range pids {
			if inside[pid] {
				continue
			}
			p, listed := rows[pid]
			if !listed && isThread(pid) {
				continue // gVisor lists them as children, and each would pass a signal on to its process.
			} else if !listed {
				p = LookUp(pid)
			}
			p.Parent, inside[pid] = parent, true
			members = append(members, p)
		}
	}
	add(t.Root, heads)
	for i := 0; i < len(members); i++ {
		pid := members[i].PID
		add(pid, children[pid])
		add(pid, hiddenIn(pid))
	}
	return members, blind
}

// FirstSignal notes that p is asked to stop, and reports whether that is the first time.
func (t *Tree) FirstSignal(p Process) bool {
	if started, had := t.signalled[p.PID]; had && started == p.Started {
		return false
	}
	if t.signalled == nil {
		t.signalled = map[int]uint64{}
	}
	t.signalled[p.PID] = p.Started
	return true
}

// SignalOnce sends sig to each process that is due, and has not had it.
func (t *Tree) SignalOnce(sig syscall.Signal, due func(Process) bool) (pass Sweep) {
	pass.members, pass.Blind = t.Members(func(int) {}, ChildrenOf)
	inner := map[int]bool{}
	for _, p := range pass.members {
		// An inner leaderexec passes the signal on, and its job must not get it twice.
		inner[p.PID] = p.name == GuardName || p.name == ListenerName || inner[p.Parent]
		if !inner[p.PID] && due(p) && t.FirstSignal(p) {
			pass.Signal(p, sig)
		}
	}
	return pass
}

// Kill makes one pass over the tree. A process that forks and exits can outrun a
// reading of the table, so heads are killed as they are found, and groups are
// killed whole. What is hidden deeper down becomes a head when its parent dies.
func (t *Tree) Kill() (pass Sweep) {
	pass.members, pass.Blind = t.Members(func(pid int) {
		if pass.first.PID == 0 {
			pass.first = LookUp(pid)
		}
		// Refusals are noted below, where each process is signalled by itself.
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}, func(int) []int { return nil })
	for _, group := range t.ownGroups(pass.members) {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	for _, p := range pass.members {
		pass.Signal(p, syscall.SIGKILL)
	}
	return pass
}

// ownGroups lists the members' groups whose leader is a member too, or is dead.
func (t *Tree) ownGroups(members []Process) (groups []int) {
	inside, seen := map[int]bool{}, map[int]bool{t.Callers: true}
	for _, p := range members {
		inside[p.PID] = true
	}
	for _, p := range members {
		// kill reads 0 and -1 as far more than a group.
		if p.Group > 1 && !seen[p.Group] && (inside[p.Group] || syscall.Kill(p.Group, 0) == syscall.ESRCH) {
			groups = append(groups, p.Group)
		}
		seen[p.Group] = true
	}
	return groups
}
