package keeper

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/tree"
)

// leftovers watches the processes that a command has left behind.
type leftovers struct {
	// fromHooks are the top-level processes that hooks left running. They are not the command's work.
	fromHooks []int
	// lastUsage holds what each process had used at the last survey.
	lastUsage map[int]usage

	// sleepCheckDelay is the time between checks for stray sleeps. It is 0 if there are no checks.
	sleepCheckDelay time.Duration
	nextSleepCheck  clock.Instant
}

// usage is what a process and its reaped children have used.
type usage struct {
	cpu   time.Duration
	bytes uint64
}

// Leftovers are busy if they use this much between two surveys, which are five seconds apart.
const (
	busyCPU   = 50 * time.Millisecond
	busyBytes = 64 << 10
)

// survey reports whether stopping the leftovers would lose work, and whether they have been busy
// since the last survey.
func (l *leftovers) survey(t *tree.Tree) (unfinished, busy bool) {
	members, _ := t.Members()
	workers := l.possibleWorkers(t, members)
	busy = l.measure(workers, tree.BytesMoved)

	// An idle process that has left the job's session is a daemon, and has no work to lose.
	session := ownSession()
	inSession := slices.ContainsFunc(workers, func(p tree.Process) bool { return p.Session == session })
	return busy || inSession, busy
}

// possibleWorkers returns the members that may be doing the command's work. That excludes zombies,
// stray sleeps and the descendants of hooks. members must list parents before their children.
func (l *leftovers) possibleWorkers(t *tree.Tree, members []tree.Process) []tree.Process {
	var workers []tree.Process
	fromHook := map[int]bool{}
	for _, p := range members {
		fromHook[p.PID] = fromHook[p.Parent] || slices.Contains(l.fromHooks, p.PID)
		if !fromHook[p.PID] && !p.Zombie && !t.IsStraySleep(p, members) {
			workers = append(workers, p)
		}
	}
	return workers
}

// measure records the workers' usage. It reports whether one of them is working at this moment, or
// whether together they have been busy since the last measurement.
func (l *leftovers) measure(workers []tree.Process, bytesMoved func(pid int) uint64) (busy bool) {
	previous := l.lastUsage
	l.lastUsage = map[int]usage{}
	var added usage
	for _, p := range workers {
		before := previous[p.PID]
		now := usage{cpu: p.CPU, bytes: bytesMoved(p.PID)}
		l.lastUsage[p.PID] = now
		// A counter can fall, if it could not be read or if the PID has been reused.
		if now.cpu > before.cpu {
			added.cpu += now.cpu - before.cpu
		}
		if now.bytes > before.bytes {
			added.bytes += now.bytes - before.bytes
		}
	}
	working := slices.ContainsFunc(workers, func(p tree.Process) bool { return p.Working })
	return working || added.cpu >= busyCPU || added.bytes >= busyBytes
}

// A process becomes a stray sleep by an exec or by its parent's exit, and the guard is told of
// neither, so it polls. Both usually happen just after the command's exit, so the delay starts short.
const (
	firstSleepCheckDelay = 2 * time.Millisecond
	maxSleepCheckDelay   = 250 * time.Millisecond
)

// startStoppingSleeps starts the checks for stray sleeps. The first is due immediately.
func (l *leftovers) startStoppingSleeps() {
	l.sleepCheckDelay = firstSleepCheckDelay
	l.nextSleepCheck = 0
}

// stopStraySleeps kills stray sleeps if a check is due, and returns the time of the next check.
func (l *leftovers) stopStraySleeps(t *tree.Tree) clock.Instant {
	if l.sleepCheckDelay == 0 {
		return clock.Never
	}
	if now := clock.Now(); now >= l.nextSleepCheck {
		t.KillStraySleeps()
		l.nextSleepCheck = now.Add(l.sleepCheckDelay)
		l.sleepCheckDelay = min(2*l.sleepCheckDelay, maxSleepCheckDelay)
	}
	return l.nextSleepCheck
}

// ownSession returns the guard's session, in which the job starts.
func ownSession() int {
	session, _ := unix.Getsid(0)
	return session
}
