package tree

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Self returns a path to this binary. It works even after the binary has been replaced or deleted.
func Self() string { return "/proc/self/exe" }

// CheckSystem fails if /proc is missing, or belongs to another PID namespace. With the PIDs of
// another namespace, the wrong processes would be killed.
func CheckSystem() error {
	link, _ := os.Readlink("/proc/self")
	if link != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc does not show this process, so the job's processes could not be found; " +
			"mount this PID namespace's /proc")
	}
	return nil
}

// AdoptOrphans makes this process a subreaper: it becomes the parent of its orphaned descendants,
// instead of init.
func AdoptOrphans() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot adopt the job's orphans, so they could outlive the Lease: %w; "+
			"allow the system call prctl", err)
	}
	return nil
}

// Rename sets the name that ps shows. A process that was started from [Self] is otherwise "exe".
func Rename(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }

// DyingWithParent returns attributes for a child that the kernel kills when the thread that forked
// it exits. That is the last resort if the guard and leaderexec are killed together.
func DyingWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

const (
	// NeedsPolling says whether the root must poll to notice the end of a tree. On Linux it gets
	// SIGCHLD.
	NeedsPolling = false
	// WaitsByThread says whether a thread can wait for only its own children. On Linux each child
	// belongs to the thread that forked or adopted it.
	WaitsByThread = true
	// OwnChildren are the flags with which wait4 considers only the calling thread's children
	// (WNOTHREAD), including those that were cloned to exit without SIGCHLD (WALL).
	OwnChildren = unix.WNOTHREAD | unix.WALL
)

// ChildOfThisThread reports whether pid is a child of the calling thread. On a main thread that
// forks nothing, that means that the process was adopted or inherited.
func ChildOfThisThread(pid int) bool {
	// With WNOHANG and WNOWAIT, waitid neither blocks nor reaps. Only its error matters.
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|OwnChildren, nil)
	return !errors.Is(err, syscall.ECHILD)
}

// belongsByGroup reports whether p is in the tree only because of its process group. On Linux none
// is, since the root adopts every orphan.
func (*Tree) belongsByGroup(Process) bool { return false }

// GroupsAreEmpty reports whether no process is left that the root cannot wait for. A tree is gone
// when this is true and the root has no children. On Linux, the root can wait for all of them.
func (*Tree) GroupsAreEmpty() bool { return true }

// isThread reports whether id names a thread other than the main thread of a process. kill accepts
// the ID of any thread, but tgkill(id, id) accepts only that of a main thread.
func isThread(id int) bool {
	notMainThread := errors.Is(unix.Tgkill(id, id, 0), syscall.ESRCH)
	return notMainThread && processExists(id)
}
