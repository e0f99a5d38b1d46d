package guard

import (
	"os"
	"syscall"
)

// Descends reports whether this process descends from the given one.
func Descends(ancestor int) bool { return IsOrDescends(os.Getppid(), ancestor) }

// IsOrDescends reports whether a process is the given one, or descends from it.
func IsOrDescends(pid, ancestor int) bool {
	for pid > 0 && pid != ancestor {
		p, _ := readProcess(pid)
		pid = p.parent
	}
	return pid > 0
}

// A Process is one that cannot be mistaken for a later one with the same ID.
type Process struct{ found process }

// Find looks one up.
func Find(pid int) *Process { return &Process{lookUp(pid)} }

// ID is the one that it was found by.
func (p *Process) ID() int { return p.found.pid }

// HasExited does not wait for it to be reaped, unless /proc hides it.
func (p *Process) HasExited() bool {
	if now, visible := readProcess(p.ID()); visible {
		return now.zombie || now.started != p.found.started
	}
	return syscall.Kill(p.ID(), 0) == syscall.ESRCH
}
