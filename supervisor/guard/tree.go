package guard

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"leaderexec/internal/clock"

	"golang.org/x/sys/unix"
)

// The names of leaderexec's helper processes, as argv[0] and as ps shows them. They do not
// contain leaderexec's own, so that killing or stopping that by name leaves them to act.
const (
	GuardName    = "leader-guard"
	ListenerName = "leader-signals"
)

// lastQuarter is when the last quarter of the time until killAt begins.
func lastQuarter(now, killAt clock.Instant) clock.Instant {
	if killAt == clock.Never {
		return clock.Never
	}
	return killAt.Add(-max(killAt.Sub(now), 0) / 4)
}

// A process is one row of the kernel's table. Of one that /proc hides, only the
// ID, the group and the session are known.
type process struct {
	pid, parent, group, session int
	name                        string
	// started tells a process from an earlier one with the same ID.
	started         uint64
	stopped, zombie bool
	// working is set if it wants the processor, or waits for a disk.
	working bool
	// cpu includes the time of its dead children.
	cpu time.Duration
}

func (p process) hidden() bool { return p.name == "" }

// lookUp always gives a process that can be signalled.
func lookUp(pid int) process {
	p, visible := readProcess(pid)
	if !visible {
		p.pid = pid
		p.group, _ = syscall.Getpgid(pid) // One that has gone is in group -1, which is never signalled.
		p.session, _ = unix.Getsid(pid)
	}
	return p
}

// A tree is the descendants of root. Listing it finds processes to signal, and
// never shows that none is left: only having no children does.
type tree struct {
	root int
	// children are those of root's main thread, which every orphan comes back to.
	children childList
	// callers is the supervisor's group. On a terminal the job shares it, and it is never signalled whole.
	callers int
	// spares keeps a child of root, and its descendants, out of the tree.
	spares func(pid int) bool
	// commands were started in the tree since it was last empty.
	commands  []int
	signalled map[int]uint64
}

// A sweep is what one pass over a tree came to.
type sweep struct {
	members []process
	// first was looked at before it was killed, and may have been reaped before the rest were listed.
	first process
	// reached and refused hold the living, by whether the kernel let them be signalled.
	reached, refused []process
	refusal          syscall.Errno
	// blind is why the pass may have missed processes that are not root's children.
	blind error
}

func (s *sweep) signal(p process, sig syscall.Signal) {
	errno, failed := errors.AsType[syscall.Errno](syscall.Kill(p.pid, sig))
	switch {
	case p.zombie, errno == syscall.ESRCH:
	case failed:
		s.refused, s.refusal = append(s.refused, p), errno
	default:
		s.reached = append(s.reached, p)
		if p.stopped && sig != syscall.SIGKILL {
			_ = syscall.Kill(p.pid, syscall.SIGCONT) // It could not otherwise act on the signal.
		}
	}
}

// killed names what a pass of kill has found.
func (s *sweep) killed() string {
	if s.first.pid == 0 {
		return ""
	}
	rest := slices.DeleteFunc(slices.Clone(s.members), func(p process) bool { return p.pid == s.first.pid || p.hidden() && p.group < 0 })
	return names(append([]process{s.first}, rest...))
}

func (t *tree) forget() { t.commands, t.signalled = nil, nil }

func (t *tree) spared(pid int) bool { return t.spares != nil && t.spares(pid) }

// heads lists root's children that are in the tree, newest first. It opens nothing.
func (t *tree) heads() ([]int, error) {
	pids, err := t.children.read()
	slices.Reverse(pids)
	return slices.DeleteFunc(pids, t.spared), err
}

// members lists the tree, parents first. It shows each head to found as soon as
// it is known, and asks hiddenIn for children that the table lacks.
func (t *tree) members(found func(pid int), hiddenIn func(parent int) []int) ([]process, error) {
	heads, unlisted := t.heads()
	for _, pid := range heads {
		found(pid)
	}
	rows, children := map[int]process{}, map[int][]int{}
	blind := eachProcess(func(p process) {
		rows[p.pid], children[p.parent] = p, append(children[p.parent], p.pid)
		if unlisted != nil && p.parent == t.root && !t.spared(p.pid) || t.strayed(p) {
			found(p.pid)
			heads = append(heads, p.pid)
		}
	})
	var members []process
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
				p = lookUp(pid)
			}
			p.parent, inside[pid] = parent, true
			members = append(members, p)
		}
	}
	add(t.root, heads)
	for i := 0; i < len(members); i++ {
		pid := members[i].pid
		add(pid, children[pid])
		add(pid, hiddenIn(pid))
	}
	return members, blind
}

// firstSignal notes that p is asked to stop, and reports whether that is the first time.
func (t *tree) firstSignal(p process) bool {
	if started, had := t.signalled[p.pid]; had && started == p.started {
		return false
	}
	if t.signalled == nil {
		t.signalled = map[int]uint64{}
	}
	t.signalled[p.pid] = p.started
	return true
}

// signalOnce sends sig to each process that is due, and has not had it.
func (t *tree) signalOnce(sig syscall.Signal, due func(process) bool) (pass sweep) {
	pass.members, pass.blind = t.members(func(int) {}, childrenOf)
	inner := map[int]bool{}
	for _, p := range pass.members {
		// An inner leaderexec passes the signal on, and its job must not get it twice.
		inner[p.pid] = p.name == GuardName || p.name == ListenerName || inner[p.parent]
		if !inner[p.pid] && due(p) && t.firstSignal(p) {
			pass.signal(p, sig)
		}
	}
	return pass
}

// kill makes one pass over the tree. A process that forks and exits can outrun a
// reading of the table, so heads are killed as they are found, and groups are
// killed whole. What is hidden deeper down becomes a head when its parent dies.
func (t *tree) kill() (pass sweep) {
	pass.members, pass.blind = t.members(func(pid int) {
		if pass.first.pid == 0 {
			pass.first = lookUp(pid)
		}
		// Refusals are noted below, where each process is signalled by itself.
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}, func(int) []int { return nil })
	for _, group := range t.ownGroups(pass.members) {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	for _, p := range pass.members {
		pass.signal(p, syscall.SIGKILL)
	}
	return pass
}

// ownGroups lists the members' groups whose leader is a member too, or is dead.
func (t *tree) ownGroups(members []process) (groups []int) {
	inside, seen := map[int]bool{}, map[int]bool{t.callers: true}
	for _, p := range members {
		inside[p.pid] = true
	}
	for _, p := range members {
		// kill reads 0 and -1 as far more than a group.
		if p.group > 1 && !seen[p.group] && (inside[p.group] || syscall.Kill(p.group, 0) == syscall.ESRCH) {
			groups = append(groups, p.group)
		}
		seen[p.group] = true
	}
	return groups
}
