package guard

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// self survives the binary's being replaced or deleted.
func self() string { return "/proc/self/exe" }

// checkSystem refuses another PID namespace's /proc, whose numbers would have the wrong processes killed.
func checkSystem() error {
	if link, _ := os.Readlink("/proc/self"); link != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc does not show this process, so the job's processes could not be found; mount this PID namespace's /proc")
	}
	return nil
}

// adoptOrphans makes this process the parent of its orphaned descendants, in place of init.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func becomeGuard() error {
	Rename(ProcessName)
	return adoptOrphans()
}

// Rename sets the name that ps shows, which would otherwise be "exe".
func Rename(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }

// dyingWithParent is the last resort, for when guard and supervisor are killed together.
func dyingWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// pollsTree is false because SIGCHLD announces the end of every tree.
const pollsTree = false

// On Linux every orphan comes back to the root, so having no children is the whole answer.
func (*tree) strayed(process) bool { return false }
func (*tree) gone() bool           { return true }

// reapThisThreads collects this thread's dead children, and reports whether it has live ones.
func reapThisThreads() bool {
	for {
		if pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WNOTHREAD, nil); pid <= 0 {
			return err == nil
		}
	}
}

// childOfThisThread reports whether pid was adopted or inherited, if called on the main thread.
func childOfThisThread(pid int) bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WNOTHREAD, nil) == nil
}

// processes reads the table, newest first, and shows each row to seen at once.
func processes(seen func(process)) []process {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	var table []process
	for _, name := range slices.Backward(names) {
		if name[0] < '1' || name[0] > '9' {
			continue
		}
		pid, _ := strconv.Atoi(name)
		if p, ok := readProcess(pid); ok {
			if seen != nil {
				seen(p)
			}
			table = append(table, p)
		}
	}
	return table
}

func readProcess(pid int) (process, bool) {
	// Bare system calls: os.ReadFile makes twice as many, and this races forks.
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/stat", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return process{}, false
	}
	defer syscall.Close(fd)
	var buffer [512]byte
	n, _ := syscall.Read(fd, buffer[:])
	stat := buffer[:max(n, 0)]
	// The name before these fields may itself hold spaces and brackets.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 20 {
		return process{}, false
	}
	p := process{pid: pid, stopped: fields[0][0] == 'T', zombie: fields[0][0] == 'Z'}
	p.guard = bytes.Contains(stat, []byte(" ("+ProcessName+") "))
	p.parent, _ = strconv.Atoi(string(fields[1]))
	p.group, _ = strconv.Atoi(string(fields[2]))
	p.started, _ = strconv.ParseUint(string(fields[19]), 10, 64)
	return p, true
}
