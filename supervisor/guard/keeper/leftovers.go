package keeper

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"leaderexec/supervisor/guard/tree"
)

// Between two surveys, five seconds apart, this much shows that the work goes on.
const (
	busyCPU = 50 * time.Millisecond
	busyIO  = 64 << 10
)

// usage is what a process and its dead children have used so far.
type usage struct {
	cpu   time.Duration
	bytes uint64
}

// leftovers watches what a command has left behind.
type leftovers struct {
	// fromHooks are the heads that hooks left running, which are not the command's work.
	fromHooks []int
	used      map[int]usage
}

// survey reports whether work is left in the job's session, and whether it has got on since the last call.
// A process that has left the session is a daemon, and does not count.
func (l *leftovers) survey(t *tree.Tree) (unfinished, busy bool) {
	members, _ := t.Members(func(int) {}, tree.ChildrenOf)
	before, session, skipped := l.used, ownSession(), map[int]bool{}
	l.used = map[int]usage{}
	var added usage
	working := false
	for _, p := range members {
		skipped[p.PID] = skipped[p.Parent] || slices.Contains(l.fromHooks, p.PID)
		if skipped[p.PID] || p.Zombie || p.Session != session {
			continue
		}
		now, last := usage{p.CPU, tree.BytesMoved(p.PID)}, before[p.PID]
		l.used[p.PID] = now
		added.cpu += max(now.cpu, last.cpu) - last.cpu
		added.bytes += max(now.bytes, last.bytes) - last.bytes
		working = working || p.Working
	}
	return len(l.used) > 0, working || added.cpu >= busyCPU || added.bytes >= busyIO
}

func ownSession() int {
	session, _ := unix.Getsid(0)
	return session
}
