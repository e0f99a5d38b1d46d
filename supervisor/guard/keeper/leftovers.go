package keeper

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"leaderexec/internal/clock"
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
	// sleepCheckPause is 0 unless stray sleeps are being stopped. The next check is at sleepCheckAt.
	sleepCheckPause time.Duration
	sleepCheckAt    clock.Instant
}

// survey reports whether stopping the leftovers would lose work, and whether any has been busy since the last call.
// An idle process that has left the job's session is a daemon, and has no work to lose.
func (l *leftovers) survey(t *tree.Tree) (unfinished, busy bool) {
	members, _ := t.Members(func(int) {}, tree.ChildrenOf)
	before, session, skipped := l.used, ownSession(), map[int]bool{}
	l.used = map[int]usage{}
	var added usage
	working, inSession := false, false
	for _, p := range members {
		skipped[p.PID] = skipped[p.Parent] || slices.Contains(l.fromHooks, p.PID)
		if skipped[p.PID] || p.Zombie || t.IsStraySleep(p, members) {
			continue
		}
		now, last := usage{p.CPU, tree.BytesMoved(p.PID)}, before[p.PID]
		l.used[p.PID] = now
		added.cpu += max(now.cpu, last.cpu) - last.cpu
		added.bytes += max(now.bytes, last.bytes) - last.bytes
		working = working || p.Working
		inSession = inSession || p.Session == session
	}
	busy = working || added.cpu >= busyCPU || added.bytes >= busyIO
	return inSession || busy, busy
}

// Nothing announces that a process has become a stray sleep, by an exec or by its parent's exit.
// That usually happens just after the command has exited, so the pause between checks starts short.
const (
	firstSleepCheckPause = 2 * time.Millisecond
	maxSleepCheckPause   = 250 * time.Millisecond
)

func (l *leftovers) startStoppingSleeps() {
	l.sleepCheckPause = firstSleepCheckPause
	l.sleepCheckAt = 0
}

// stopStraySleeps kills them if a check is due, and returns when the next one is.
func (l *leftovers) stopStraySleeps(t *tree.Tree) clock.Instant {
	if l.sleepCheckPause == 0 {
		return clock.Never
	}
	if now := clock.Now(); now >= l.sleepCheckAt {
		t.KillStraySleeps()
		l.sleepCheckAt = now.Add(l.sleepCheckPause)
		l.sleepCheckPause = min(2*l.sleepCheckPause, maxSleepCheckPause)
	}
	return l.sleepCheckAt
}

func ownSession() int {
	session, _ := unix.Getsid(0)
	return session
}
