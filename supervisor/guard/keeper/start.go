package keeper

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"leaderexec/signals"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// start forks a command. Other open descriptors pass to it as they are.
func (k *keeper) start(c protocol.Command) (int, syscall.Errno) {
	attr := &syscall.ProcAttr{Dir: c.Dir, Env: c.Env, Files: []uintptr{0, 1, 2}, Sys: tree.DyingWithParent()}
	attr.Sys.Setpgid = true
	if c.Hook {
		null, err := os.Open(os.DevNull)
		if err != nil {
			return 0, errnoOf(err)
		}
		defer null.Close()
		attr.Files = []uintptr{null.Fd(), 2, 2}
	} else if k.pipe != nil {
		variable, takeBack := k.pipe.lend()
		defer takeBack()
		attr.Env = append(attr.Env, variable)
	}
	var lent *terminal
	switch c.Placement {
	case signals.CallersGroup:
		attr.Sys.Pgid = k.callers
	case signals.Foreground:
		if k.terminal != nil {
			break // A warm job keeps it while a hook runs.
		}
		if tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0); err == nil {
			lent = &terminal{tty: tty}
			attr.Sys.Foreground, attr.Sys.Ctty = true, int(tty.Fd())
		}
	case signals.OwnGroup:
	}
	var pid int
	signals.HeedReserved() // The command would inherit ignoring them.
	err := Launch(c.Path, c.Args, func(path string, args []string) (err error) {
		pid, err = syscall.ForkExec(path, args, attr)
		return err
	})
	signals.IgnoreReserved()
	if err != nil {
		lent.giveBack(k.callers)
		return 0, errnoOf(err)
	}
	if lent != nil {
		lent.group, k.terminal = pid, lent
	}
	return pid, 0
}

// Launch calls exec as execvp would, and so flock and timeout: a script without #! is the shell's.
func Launch(path string, args []string, exec func(path string, args []string) error) error {
	err := exec(path, args)
	if errors.Is(err, syscall.ENOEXEC) && IsScript(path) {
		return exec("/bin/sh", append([]string{"sh", path}, args[1:]...))
	}
	return err
}

// IsScript tells text from a program for another machine, as shells do.
func IsScript(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, 128)
	n, _ := f.Read(head)
	return !slices.Contains(head[:n], 0)
}

func errnoOf(err error) syscall.Errno {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return syscall.EINVAL
}

// A terminal is lent to a command's group. A nil one does nothing.
type terminal struct {
	tty   *os.File
	group int
}

func (t *terminal) isWith(group int) bool { return t != nil && t.group == group }

// resume undoes Ctrl-Z where there is no shell to type "fg" into. Run directly,
// as the leader of the session, the command would not have stopped either.
func (t *terminal) resume(group int, stoppedBy syscall.Signal) {
	if t.isWith(group) && stoppedBy == syscall.SIGTSTP {
		_ = syscall.Kill(-group, syscall.SIGCONT)
	}
}

// giveBack lets Ctrl-C reach the supervisor again.
func (t *terminal) giveBack(group int) {
	if t == nil {
		return
	}
	signal.Ignore(syscall.SIGTTOU) // Otherwise the kernel stops a background process that does this.
	_ = unix.IoctlSetPointerInt(int(t.tty.Fd()), unix.TIOCSPGRP, group)
	signal.Notify(unheeded, syscall.SIGTTOU)
	_ = t.tty.Close()
}
