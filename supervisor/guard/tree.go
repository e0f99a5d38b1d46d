package guard

import (
	"slices"
	"syscall"
)

// A process is one row of the kernel's table.
type process struct {
	pid, parent, group int
	// started tells a process from an earlier one with the same ID.
	started         uint64
	stopped, zombie bool
	// guard marks the guard of a leaderexec inside the job.
	guard bool
}

// signal also continues a stopped process, which could not otherwise act on it.
func (p process) signal(sig syscall.Signal) {
	_ = syscall.Kill(p.pid, sig)
	if p.stopped {
		_ = syscall.Kill(p.pid, syscall.SIGCONT)
	}
}

// A tree is the descendants of root.
type tree struct {
	root int
	// callers is the supervisor's group. On a terminal the job shares it, and it is never signalled whole.
	callers int
	// spares keeps a child of root, and its descendants, out of the tree.
	spares func(process) bool
	// commands were started in the tree since it was last empty.
	commands  []int
	signalled map[int]uint64
}

func (t *tree) started(pid int) { t.commands = append(t.commands, pid) }

func (t *tree) forget() { t.commands, t.signalled = nil, nil }

// members lists the tree, parents first, and the groups that hold nothing else.
func (t *tree) members(table []process) (members []process, groups []int) {
	children := map[int][]process{}
	for _, p := range table {
		children[p.parent] = append(children[p.parent], p)
	}
	inside := map[int]bool{}
	add := func(p process) {
		if !inside[p.pid] {
			inside[p.pid], members = true, append(members, p)
		}
	}
	for _, p := range table {
		if t.heads(p) {
			add(p)
		}
	}
	for i := 0; i < len(members); i++ {
		for _, child := range children[members[i].pid] {
			add(child)
		}
	}
	shared := map[int]bool{t.callers: true, 0: true, 1: true} // kill reads 0 and -1 as far more than a group.
	for _, p := range table {
		shared[p.group] = shared[p.group] || p.pid == p.group && !inside[p.pid]
	}
	for _, p := range members {
		if !shared[p.group] && !slices.Contains(groups, p.group) {
			groups = append(groups, p.group)
		}
	}
	return members, groups
}

// heads reports whether p is in the tree without a parent that is.
func (t *tree) heads(p process) bool {
	return p.parent == t.root && (t.spares == nil || !t.spares(p)) || t.strayed(p)
}

// signalOnce sends sig to each process that has not had it.
func (t *tree) signalOnce(sig syscall.Signal) {
	if t.signalled == nil {
		t.signalled = map[int]uint64{}
	}
	members, _ := t.members(processes(nil))
	inner := map[int]bool{}
	for _, p := range members {
		// An inner leaderexec passes the signal on, and its job must not get it twice.
		inner[p.pid] = p.guard || inner[p.parent]
		if started, had := t.signalled[p.pid]; !inner[p.pid] && (!had || started != p.started) {
			t.signalled[p.pid] = p.started
			p.signal(sig)
		}
	}
}

// kill makes one pass over the tree, and returns the processes that it found,
// zombies included. A process that forks and exits can outrun a reading of the
// table, so orphans are killed as they are read, and groups are killed whole.
func (t *tree) kill() []process {
	members, groups := t.members(processes(func(p process) {
		if t.heads(p) {
			_ = syscall.Kill(p.pid, syscall.SIGKILL)
		}
	}))
	for _, group := range groups {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	for _, p := range members {
		_ = syscall.Kill(p.pid, syscall.SIGKILL)
	}
	return members
}

// Descends reports whether this process descends from the given one.
func Descends(ancestor int) bool {
	for pid := syscall.Getppid(); pid > 0; {
		if pid == ancestor {
			return true
		}
		p, ok := readProcess(pid)
		if !ok {
			return false
		}
		pid = p.parent
	}
	return false
}
