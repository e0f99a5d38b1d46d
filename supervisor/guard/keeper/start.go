package keeper

import (
	"errors"
	"os"
	"slices"
	"syscall"

	"leaderexec/signals"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// start forks the job's command or a hook, and returns its PID. The process also inherits the
// descriptors above 2 that leaderexec was started with.
func (k *keeper) start(c protocol.Command) (int, error) {
	attr := &syscall.ProcAttr{Dir: c.Dir, Env: c.Env, Files: standardStreams(), Sys: tree.DyingWithParent()}
	stderr := uintptr(syscall.Stderr)
	switch {
	case c.Hook && c.HasInput:
		attr.Files = []uintptr{uintptr(syscall.Stdin), stderr, stderr}
	case c.Hook:
		null, err := os.Open(os.DevNull)
		if err != nil {
			return 0, err
		}
		defer null.Close()
		attr.Files = []uintptr{null.Fd(), stderr, stderr}
	case k.pipe != nil:
		k.pipe.makeInheritable()
		defer k.pipe.makePrivate()
		attr.Env = append(attr.Env, k.pipe.variable())
	}

	tty := k.setProcessGroup(attr.Sys, c.Placement)
	pid, err := forkExec(c, attr)
	if err != nil {
		tty.giveBack(k.tree.SupervisorGroup) // The child takes the terminal before it calls exec.
		return 0, err
	}
	if tty != nil {
		tty.group = pid
		k.terminal = tty
	}
	return pid, nil
}

// standardStreams returns this process's stdin, stdout and stderr, for a child to inherit.
func standardStreams() []uintptr { return []uintptr{0, 1, 2} }

// setProcessGroup sets the attributes that put a child in its process group. If the child will
// take the terminal, it returns that.
func (k *keeper) setProcessGroup(attr *syscall.SysProcAttr, placement signals.Placement) *terminal {
	attr.Setpgid = true // Unless Pgid is set, the child leads a new group.
	if placement == signals.CallersGroup {
		attr.Pgid = k.tree.SupervisorGroup
	}
	// A warm job that has the terminal keeps it while a hook runs.
	if placement != signals.Foreground || k.terminal != nil {
		return nil
	}
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	attr.Foreground = true
	attr.Ctty = int(tty.Fd())
	return &terminal{tty: tty}
}

func forkExec(c protocol.Command, attr *syscall.ProcAttr) (pid int, err error) {
	// The child would otherwise inherit ignoring the reserved signals.
	signals.RestoreReserved()
	defer signals.IgnoreReserved()
	err = Launch(c.Path, c.Args, func(path string, args []string) (err error) {
		pid, err = syscall.ForkExec(path, args, attr)
		return err
	})
	return pid, err
}

// Launch calls exec for a program. If the program is a script without "#!", it calls exec again
// for /bin/sh. execvp does the same, and therefore so do flock and timeout.
func Launch(path string, args []string, exec func(path string, args []string) error) error {
	err := exec(path, args)
	if errors.Is(err, syscall.ENOEXEC) && isScript(path) {
		return exec("/bin/sh", append([]string{"sh", path}, args[1:]...))
	}
	return err
}

// isScript distinguishes text from a binary for another machine. Like shells, it looks for a NUL
// byte near the start.
func isScript(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, 128)
	n, _ := f.Read(head)
	return !slices.Contains(head[:n], 0)
}

// errnoOf returns the error number in err, or EINVAL if it has none.
func errnoOf(err error) syscall.Errno {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return syscall.EINVAL
}
