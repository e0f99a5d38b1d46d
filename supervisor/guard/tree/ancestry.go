package tree

import "os"

// Descends reports whether the calling process is a descendant of ancestor.
func Descends(ancestor int) bool { return IsOrDescends(os.Getppid(), ancestor) }

// IsOrDescends reports whether pid is ancestor, or one of its descendants.
func IsOrDescends(pid, ancestor int) bool {
	for pid > 0 && pid != ancestor {
		p, _ := ReadProcess(pid) // A process that cannot be read has parent 0, which ends the search.
		pid = p.Parent
	}
	return pid > 0
}

// A Watched is a handle on a process. It remembers the start time, so a later process with the
// same PID is not mistaken for it.
type Watched struct{ found Process }

// Find returns a handle on the process that has this PID now.
func Find(pid int) *Watched { return &Watched{found: LookUp(pid)} }

// ID returns the PID.
func (w *Watched) ID() int { return w.found.PID }

// HasExited reports whether the process has exited. If /proc hides the process, that is noticed
// only once it has been reaped.
func (w *Watched) HasExited() bool {
	if current, visible := ReadProcess(w.ID()); visible {
		return current.Zombie || current.Started != w.found.Started
	}
	return !processExists(w.ID())
}
