package tree

import (
	"errors"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// macOS has no subreaper and no PDEATHSIG. The tree is the commands' process
// groups, and whatever still has a parent in it.

const (
	stateStopped = 4
	stateZombie  = 5
)

// Self is the path of this binary.
func Self() string {
	path, _ := os.Executable()
	return path
}

func CheckSystem() error  { return nil }
func AdoptOrphans() error { return nil }

// Rename does nothing: ps shows argv[0] here.
func Rename(string) {}

func DyingWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

func (t *Tree) strayed(p Process) bool {
	return slices.Contains(t.Commands, p.Group) || slices.Contains(t.Commands, p.PID) && p.Group == t.Callers
}

func (t *Tree) Gone() bool {
	found := false
	return eachProcess(func(p Process) { found = found || t.strayed(p) }) == nil && !found
}

// PollsTree is true because nothing announces the end of an orphan.
const PollsTree = true

const (
	WaitsByThread = false
	OwnChildren   = 0
)

func ChildOfThisThread(int) bool { return false }

// There is no list of children, and the table hides nothing.
type ChildList struct{}

var NoChildList ChildList

func OpenChildList(int) ChildList      { return NoChildList }
func (ChildList) Close()               {}
func (ChildList) read() ([]int, error) { return nil, errors.ErrUnsupported }
func ChildrenOf(int) []int             { return nil }

func BytesMoved(int) uint64 { return 0 }
func isThread(int) bool     { return false }

func eachProcess(seen func(Process)) error {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range rows {
		if rows[i].Proc.P_stat != stateZombie {
			seen(processOf(&rows[i]))
		}
	}
	return err
}

func ReadProcess(pid int) (Process, bool) {
	row, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Process{}, false
	}
	return processOf(row), true
}

func processOf(row *unix.KinfoProc) Process {
	session, _ := unix.Getsid(int(row.Proc.P_pid))
	return Process{
		Session: session, Working: row.Proc.P_pctcpu > 0,
		PID: int(row.Proc.P_pid), Parent: int(row.Eproc.Ppid), Group: int(row.Eproc.Pgid),
		name: unix.ByteSliceToString(row.Proc.P_comm[:]), Started: uint64(row.Proc.P_starttime.Nano()), Stopped: row.Proc.P_stat == stateStopped,
	}
}
