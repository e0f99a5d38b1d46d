package guard

import (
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

func self() string {
	path, _ := os.Executable()
	return path
}

func checkSystem() error  { return nil }
func adoptOrphans() error { return nil }
func becomeGuard() error  { return nil }

// Rename does nothing: ps shows argv[0] here.
func Rename(string) {}

func dyingWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

func (t *tree) strayed(p process) bool {
	return slices.Contains(t.commands, p.group) || slices.Contains(t.commands, p.pid) && p.group == t.callers
}

func (t *tree) gone() bool { return !slices.ContainsFunc(processes(nil), t.strayed) }

// pollsTree is true because nothing announces the end of an orphan.
const pollsTree = true

func childOfThisThread(int) bool { return false }
func reapThisThreads() bool      { return false }

func processes(seen func(process)) []process {
	rows, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	var table []process
	for i := range rows {
		if rows[i].Proc.P_stat == stateZombie {
			continue
		}
		p := processOf(&rows[i])
		if seen != nil {
			seen(p)
		}
		table = append(table, p)
	}
	return table
}

func readProcess(pid int) (process, bool) {
	row, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, false
	}
	return processOf(row), true
}

func processOf(row *unix.KinfoProc) process {
	return process{
		pid: int(row.Proc.P_pid), parent: int(row.Eproc.Ppid), group: int(row.Eproc.Pgid),
		started: uint64(row.Proc.P_starttime.Nano()), stopped: row.Proc.P_stat == stateStopped,
	}
}
