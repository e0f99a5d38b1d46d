package tree

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"leaderexec/internal/clock"
)

// Kill sends SIGKILL to the tree, in one pass. Repeat it until the root has no children.
//
// A process that keeps forking and exiting can outrun a reading of the process table. So top-level
// processes are killed as soon as they are found, and process groups are killed as a whole. A
// hidden process further down moves to the top level when its parent dies, and a later pass kills it.
func (t *Tree) Kill() Sweep {
	var sweep Sweep
	table, err := t.readTable(func(pid int) {
		if sweep.firstKilled.PID == 0 {
			sweep.firstKilled = LookUp(pid)
		}
		// Kill the group that the process leads, if any, and the process. Refusals are recorded
		// below, where each member is signalled separately.
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		_ = syscall.Kill(pid, syscall.SIGKILL)
	})
	sweep.ListErr = err
	sweep.members = table.members(nil)
	for _, group := range t.ownGroups(sweep.members, processExists) {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	for _, p := range sweep.members {
		sweep.Signal(p, syscall.SIGKILL)
	}
	return sweep
}

// ownGroups lists the members' process groups that can be killed as a whole: those whose leader is
// a member too, or no longer exists.
func (t *Tree) ownGroups(members []Process, exists func(pid int) bool) []int {
	isMember := map[int]bool{}
	for _, p := range members {
		isMember[p.PID] = true
	}
	var groups []int
	seen := map[int]bool{}
	for _, p := range members {
		// To kill(2), -0 means the caller's own group, and -1 means every process.
		if p.Group <= 1 || p.Group == t.SupervisorGroup || seen[p.Group] {
			continue
		}
		seen[p.Group] = true
		if leader := p.Group; isMember[leader] || !exists(leader) {
			groups = append(groups, p.Group)
		}
	}
	return groups
}

// processExists probes with signal 0, which works for hidden processes too. Zombies exist.
func processExists(pid int) bool { return syscall.Kill(pid, 0) != syscall.ESRCH }

// Killed names the processes that [Tree.Kill] found. It is empty if there were none.
func (s *Sweep) Killed() string {
	if s.firstKilled.PID == 0 {
		return ""
	}
	others := slices.DeleteFunc(slices.Clone(s.members), func(p Process) bool {
		alreadyGone := p.Hidden() && p.Group < 0
		return alreadyGone || p.PID == s.firstKilled.PID
	})
	return Names(append([]Process{s.firstKilled}, others...))
}

const (
	// refusedAfter is how long a refusal must last to be reported. It gives another user's zombie
	// time to be reaped, so that it is not mistaken for a live process.
	refusedAfter = 20 * time.Millisecond
	// stuckAfter is how long a tree must survive SIGKILL to be reported. It leaves time to renew
	// between the kill deadline and the Lease's expiry.
	stuckAfter = 500 * time.Millisecond

	// The delay between sweeps grows by sweepDelayStep with each sweep, up to maxSweepDelay.
	sweepDelayStep = 100 * time.Microsecond
	maxSweepDelay  = 250 * time.Millisecond
)

// KillProgress tracks the sweeps over one tree, from the first SIGKILL until the tree is gone.
type KillProgress struct {
	// Sweeps counts the passes so far.
	Sweeps int
	// Survivors names the processes that survive SIGKILL. It is nil while they may simply be slow
	// to exit.
	Survivors error

	began clock.Instant
}

// Sweep kills the tree once more, and reports whether that has changed Survivors.
func (k *KillProgress) Sweep(t *Tree) (sweep Sweep, survivorsChanged bool) {
	k.Sweeps++
	if k.Sweeps == 1 {
		k.began = clock.Now()
	}
	elapsed := clock.Now().Sub(k.began)
	sweep = t.Kill()
	return sweep, k.updateSurvivors(sweep, elapsed)
}

// updateSurvivors reports whether it has changed Survivors. A refusal replaces "stuck", but neither
// is reported twice.
func (k *KillProgress) updateSurvivors(sweep Sweep, elapsed time.Duration) (changed bool) {
	refused := len(sweep.Refused) > 0 && elapsed >= refusedAfter
	switch {
	case refused && !errors.Is(k.Survivors, ErrUnkillable):
		k.Survivors = sweep.Refusal()
	case elapsed >= stuckAfter && k.Survivors == nil:
		k.Survivors = stuckError(sweep.Reached)
	default:
		return false
	}
	return true
}

// SweepDelay returns how long to wait after the given number of sweeps. The delay grows, so that a
// process that does not die costs little CPU.
func SweepDelay(sweeps int) time.Duration {
	return min(time.Duration(sweeps)*sweepDelayStep, maxSweepDelay)
}
