package guard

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

func checkSystem() error  { return nil }
func adoptOrphans() error { return nil }

// Rename does nothing: ps shows argv[0] here.
func Rename(string) {}

func dyingWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

func (t *tree) strayed(p process) bool {
	return slices.Contains(t.commands, p.group) || slices.Contains(t.commands, p.pid) && p.group == t.callers
}

func (t *tree) gone() bool {
	found := false
	return eachProcess(func(p process) { found = found || t.strayed(p) }) == nil && !found
}

// pollsTree is true because nothing announces the end of an orphan.
const pollsTree = true

const (
	waitsByThread = false
	ownChildren   = 0
)

func childOfThisThread(int) bool { return false }

// There is no list of children, and the table hides nothing.
type childList struct{}

var noChildList childList

func openChildList(int) childList      { return noChildList }
func (childList) close()               {}
func (childList) read() ([]int, error) { return nil, errors.ErrUnsupported }
func childrenOf(int) []int             { return nil }

func bytesMoved(int) uint64 { return 0 }
func isThread(int) bool     { return false }

func eachProcess(seen func(process)) error {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range rows {
		if rows[i].Proc.P_stat != stateZombie {
			seen(processOf(&rows[i]))
		}
	}
	return err
}

func readProcess(pid int) (process, bool) {
	row, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, false
	}
	return processOf(row), true
}

func processOf(row *unix.KinfoProc) process {
	session, _ := unix.Getsid(int(row.Proc.P_pid))
	return process{
		session: session, working: row.Proc.P_pctcpu > 0,
		pid: int(row.Proc.P_pid), parent: int(row.Eproc.Ppid), group: int(row.Eproc.Pgid),
		name: unix.ByteSliceToString(row.Proc.P_comm[:]), started: uint64(row.Proc.P_starttime.Nano()), stopped: row.Proc.P_stat == stateStopped,
	}
}
