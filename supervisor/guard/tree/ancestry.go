package tree

import (
	"os"
	"syscall"
)

// Descends reports whether this process descends from the given one.
func Descends(ancestor int) bool { return IsOrDescends(os.Getppid(), ancestor) }

// IsOrDescends reports whether a process is the given one, or descends from it.
func IsOrDescends(pid, ancestor int) bool {
	for pid > 0 && pid != ancestor {
		p, _ := ReadProcess(pid)
		pid = p.Parent
	}
	return pid > 0
}

// A Watched is one that cannot be mistaken for a later one with the same ID.
type Watched struct{ found Process }

// Find looks one up.
func Find(pid int) *Watched { return &Watched{LookUp(pid)} }

// ID is the one that it was found by.
func (p *Watched) ID() int { return p.found.PID }

// HasExited does not wait for it to be reaped, unless /proc hides it.
func (p *Watched) HasExited() bool {
	if now, visible := ReadProcess(p.ID()); visible {
		return now.Zombie || now.Started != p.found.Started
	}
	return syscall.Kill(p.ID(), 0) == syscall.ESRCH
}
