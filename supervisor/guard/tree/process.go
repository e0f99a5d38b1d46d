package tree

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The names of leaderexec's helper processes, both in argv[0] and in the output of ps. They do not
// contain "leaderexec", so that killing or stopping leaderexec by name leaves the helpers running.
const (
	GuardName    = "leader-guard"
	ListenerName = "leader-signals"
)

// A Process is one row of the kernel's process table. If /proc hides a process, only its PID, Group
// and Session are known.
type Process struct {
	PID, Parent, Group, Session int
	// Started is the start time, which distinguishes a process from an earlier one with the same PID.
	Started uint64
	// Stopped is set if a signal such as SIGSTOP has suspended the process.
	Stopped bool
	// Zombie is set if the process has exited, but has not been reaped.
	Zombie bool
	// Working is set if the process is runnable, or is waiting for a disk.
	Working bool
	// CPU is the processor time used by the process and by the children that it has reaped.
	CPU time.Duration

	name string
}

// Hidden reports whether /proc hides the process.
func (p Process) Hidden() bool { return p.name == "" }

// isHelper reports whether the process is a guard or a listener.
func (p Process) isHelper() bool { return p.name == GuardName || p.name == ListenerName }

// LookUp returns what can be known about a process. Even if the process is hidden or gone, the
// result has its PID, and can be passed to [Sweep.Signal].
func LookUp(pid int) Process {
	p, visible := ReadProcess(pid)
	if !visible {
		p.PID = pid
		p.Group, _ = syscall.Getpgid(pid) // This is -1 if the process is gone. That is never signalled.
		p.Session, _ = unix.Getsid(pid)
	}
	return p
}

// maxNames limits the length of a message that lists processes.
const maxNames = 5

// Names lists processes for a message. It gives their PIDs and command names, never their arguments.
func Names(processes []Process) string {
	var names []string
	for _, p := range processes[:min(len(processes), maxNames)] {
		name := p.name
		if p.Hidden() {
			name = "a hidden process"
		}
		names = append(names, fmt.Sprintf("%s (PID %d)", name, p.PID))
	}
	if more := len(processes) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return strings.Join(names, ", ")
}
