package signals

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Placement says which process group the job runs in.
type Placement uint8

const (
	// OwnGroup gives the job a new group. It is used without a terminal. A signal to the caller's
	// group then reaches the job only once, through leaderexec.
	OwnGroup Placement = iota
	// CallersGroup keeps the job in leaderexec's group. It is used on a terminal that a shell
	// controls. If the job had a foreground group of its own, a pager in the same pipeline would
	// lose the terminal.
	CallersGroup
	// Foreground gives the job a new group, and makes that the terminal's foreground group. It is
	// used when leaderexec leads the terminal's session, as under "docker run -it".
	Foreground
)

// choosePlacement returns the Placement for this process's job.
func choosePlacement() Placement {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return OwnGroup
	}
	_ = tty.Close()
	session, _ := unix.Getsid(0)
	leadsSession := session == os.Getpid()
	// A group outside this PID namespace appears as 0, and the job cannot join it.
	groupIsOutside := unix.Getpgrp() == 0
	if leadsSession || groupIsOutside {
		return Foreground
	}
	return CallersGroup
}

// InForeground reports whether f is a terminal whose foreground group is this process's group.
func InForeground(f *os.File) bool {
	raw, err := f.SyscallConn() // Unlike f.Fd, this does not change the file's blocking mode.
	if err != nil {
		return false
	}
	var foreground int
	_ = raw.Control(func(fd uintptr) {
		foreground, err = unix.IoctlGetInt(int(fd), unix.TIOCGPGRP) // This is tcgetpgrp.
	})
	return err == nil && foreground == unix.Getpgrp()
}

// FromTerminal reports whether sig is one that a terminal or its shell sends to a whole process group.
func FromTerminal(sig syscall.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGQUIT || sig == syscall.SIGWINCH || sig == syscall.SIGCONT
}
