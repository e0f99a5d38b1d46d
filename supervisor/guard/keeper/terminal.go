package keeper

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// A terminal is the controlling terminal, while a command's process group is its foreground group.
// The methods do nothing on a nil terminal.
type terminal struct {
	tty *os.File
	// group is the command's process group, and so also its PID.
	group int
}

func (t *terminal) isLentTo(group int) bool { return t != nil && t.group == group }

// undoCtrlZ resumes a command that Ctrl-Z has suspended, since there is no shell in which to type
// "fg". Had the command been run directly, as the session's leader, Ctrl-Z would have had no effect.
func (t *terminal) undoCtrlZ(group int, stoppedBy syscall.Signal) {
	if t.isLentTo(group) && stoppedBy == syscall.SIGTSTP {
		_ = syscall.Kill(-group, syscall.SIGCONT)
	}
}

// giveBack makes the supervisor's group the foreground group, so that Ctrl-C reaches it again.
func (t *terminal) giveBack(supervisorGroup int) {
	if t == nil {
		return
	}
	// TIOCSPGRP is tcsetpgrp. The kernel answers it with SIGTTOU if the caller is in the background,
	// unless the caller ignores that signal. Afterwards the signal is caught again, so that later
	// commands do not inherit ignoring it.
	signal.Ignore(syscall.SIGTTOU)
	_ = unix.IoctlSetPointerInt(int(t.tty.Fd()), unix.TIOCSPGRP, supervisorGroup)
	signal.Notify(discardedSignals, syscall.SIGTTOU)
	_ = t.tty.Close()
}
