package tree

import (
	"errors"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// macOS has no subreaper and no PDEATHSIG, so init adopts the job's orphans. The tree therefore
// consists of the commands' process groups, and of every process whose parent is in the tree.

// Self returns the path of this binary.
func Self() string {
	path, _ := os.Executable()
	return path
}

// CheckSystem has nothing to check on macOS.
func CheckSystem() error { return nil }

// AdoptOrphans does nothing, since macOS has no subreaper.
func AdoptOrphans() error { return nil }

// Rename does nothing, since ps shows argv[0] on macOS.
func Rename(string) {}

// DyingWithParent returns empty attributes, since macOS cannot kill a child when its parent exits.
func DyingWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

const (
	// NeedsPolling is true because the root gets no signal when an orphan ends.
	NeedsPolling = true
	// WaitsByThread is false because children belong to the whole process.
	WaitsByThread = false
	// OwnChildren adds no flags to wait4.
	OwnChildren = 0
)

// ChildOfThisThread is always false, since no orphan is adopted.
func ChildOfThisThread(int) bool { return false }

// belongsByGroup reports whether p is in a command's process group, or is a command that shares
// leaderexec's group.
func (t *Tree) belongsByGroup(p Process) bool {
	if slices.Contains(t.Commands, p.Group) {
		return true
	}
	return p.Group == t.SupervisorGroup && slices.Contains(t.Commands, p.PID)
}

// GroupsAreEmpty reports whether no process is left in the commands' process groups. A tree is gone
// when this is true and the root has no children.
func (t *Tree) GroupsAreEmpty() bool {
	found := false
	err := eachProcess(func(p Process) {
		if t.belongsByGroup(p) {
			found = true
		}
	})
	return err == nil && !found
}

// A ChildList cannot be read on macOS. None is needed, since the process table hides nothing.
type ChildList struct{}

// NoChildList is a list that has not been opened.
var NoChildList ChildList

// OpenChildList returns NoChildList.
func OpenChildList(int) ChildList { return NoChildList }

// Close does nothing.
func (ChildList) Close() {}

func (ChildList) read() ([]int, error) { return nil, errors.ErrUnsupported }

func childrenOf(int) []int { return nil }

func isThread(int) bool { return false }

// BytesMoved returns 0, since the process table does not count I/O.
func BytesMoved(int) uint64 { return 0 }

// Values of p_stat: SSTOP and SZOMB in <sys/proc.h>.
const (
	stateStopped = 4
	stateZombie  = 5
)

// eachProcess calls visit for each process that is not a zombie.
func eachProcess(visit func(Process)) error {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range rows {
		if rows[i].Proc.P_stat != stateZombie {
			visit(processOf(&rows[i]))
		}
	}
	return err
}

// ReadProcess reads one row of the process table. It returns false if the process is gone.
func ReadProcess(pid int) (p Process, visible bool) {
	row, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Process{}, false
	}
	return processOf(row), true
}

func processOf(row *unix.KinfoProc) Process {
	pid := int(row.Proc.P_pid)
	session, _ := unix.Getsid(pid)
	return Process{
		PID:     pid,
		Parent:  int(row.Eproc.Ppid),
		Group:   int(row.Eproc.Pgid),
		Session: session,
		Started: uint64(row.Proc.P_starttime.Nano()),
		Stopped: row.Proc.P_stat == stateStopped,
		Working: row.Proc.P_pctcpu > 0,
		name:    unix.ByteSliceToString(row.Proc.P_comm[:]),
	}
}
