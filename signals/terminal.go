package signals

import (
	"os"

	"golang.org/x/sys/unix"
)

// A Placement says which process group the job goes in.
type Placement uint8

const (
	// OwnGroup is for when there is no terminal. A signal to the caller's group
	// then reaches the job once, through us.
	OwnGroup Placement = iota
	// CallersGroup is for a terminal that a shell controls. In a foreground group
	// of its own, the job would leave a pager in the same pipeline without the terminal.
	CallersGroup
	// Foreground is for a terminal whose session we lead, as under "docker run -it".
	Foreground
)

// Place works out the Placement for this process's job.
func Place() Placement {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return OwnGroup
	}
	_ = tty.Close()
	// Group 0 lies outside our PID namespace, where the job cannot join it.
	if session, _ := unix.Getsid(0); session == os.Getpid() || unix.Getpgrp() == 0 {
		return Foreground
	}
	return CallersGroup
}

// InForeground reports whether f is a terminal that this process's group has the use of.
func InForeground(f *os.File) bool {
	var group int
	raw, err := f.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { group, err = unix.IoctlGetInt(int(fd), unix.TIOCGPGRP) })
	}
	return err == nil && group == unix.Getpgrp()
}
