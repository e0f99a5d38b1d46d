package guard

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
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
func (l *leftovers) survey(t *tree) (unfinished, busy bool) {
	members, _ := t.members(func(int) {}, childrenOf)
	before, session, skipped := l.used, ownSession(), map[int]bool{}
	l.used = map[int]usage{}
	var added usage
	working := false
	for _, p := range members {
		skipped[p.pid] = skipped[p.parent] || slices.Contains(l.fromHooks, p.pid)
		if skipped[p.pid] || p.zombie || p.session != session {
			continue
		}
		now, last := usage{p.cpu, bytesMoved(p.pid)}, before[p.pid]
		l.used[p.pid] = now
		added.cpu += max(now.cpu, last.cpu) - last.cpu
		added.bytes += max(now.bytes, last.bytes) - last.bytes
		working = working || p.working
	}
	return len(l.used) > 0, working || added.cpu >= busyCPU || added.bytes >= busyIO
}

func ownSession() int {
	session, _ := unix.Getsid(0)
	return session
}
