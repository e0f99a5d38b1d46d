package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Self is the path of this binary. It survives the binary's being replaced or deleted.
func Self() string { return "/proc/self/exe" }

// CheckSystem refuses another PID namespace's /proc, whose numbers would have the wrong processes killed.
func CheckSystem() error {
	if link, _ := os.Readlink("/proc/self"); link != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc does not show this process, so the job's processes could not be found; mount this PID namespace's /proc")
	}
	return nil
}

// AdoptOrphans makes this process the parent of its orphaned descendants, in place of init.
func AdoptOrphans() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot adopt the job's orphans, so they could outlive the Lease: %w; allow the system call prctl", err)
	}
	return nil
}

// Rename sets the name that ps shows, which would otherwise be "exe".
func Rename(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }

// DyingWithParent is the last resort, for when guard and supervisor are killed together.
func DyingWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// PollsTree is false because SIGCHLD announces the end of every tree.
const PollsTree = false

func (*Tree) strayed(Process) bool { return false }

// Gone is true because every orphan comes back to the root, so having no children is the whole answer.
func (*Tree) Gone() bool { return true }

// Each thread has children of its own, and ownChildren waits for just those, of every kind.
const (
	WaitsByThread = true
	OwnChildren   = unix.WNOTHREAD | unix.WALL
)

// ChildOfThisThread reports whether pid was adopted or inherited, if called on the main thread.
func ChildOfThisThread(pid int) bool {
	var info unix.Siginfo
	return !errors.Is(unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|OwnChildren, nil), syscall.ECHILD)
}

// A ChildList is the kernel's list of one thread's children. It has those that
// /proc hides, and once it is open, reading it needs no descriptor.
type ChildList struct {
	file *os.File
	err  error
}

// NoChildList is one that has not been opened.
var NoChildList = ChildList{err: errors.ErrUnsupported}

// OpenChildList opens the main thread's.
func OpenChildList(pid int) ChildList { return openThreadsChildren(pid, strconv.Itoa(pid)) }

func openThreadsChildren(pid int, thread string) ChildList {
	file, err := os.Open("/proc/" + strconv.Itoa(pid) + "/task/" + thread + "/children")
	return ChildList{file, err}
}

// Close does nothing for a list that could not be opened.
func (c ChildList) Close() { _ = c.file.Close() }

func (c ChildList) read() (pids []int, err error) {
	if c.err != nil {
		return nil, c.err
	}
	text, err := io.ReadAll(io.NewSectionReader(c.file, 0, math.MaxInt64))
	for word := range bytes.FieldsSeq(text) {
		// A read that failed may have cut the last number short.
		if pid, _ := strconv.Atoi(string(word)); err == nil && pid > 1 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// ChildrenOf lists the children of a visible process, hidden ones included.
func ChildrenOf(pid int) (children []int) {
	threads, _ := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/task")
	for _, thread := range threads {
		list := openThreadsChildren(pid, thread.Name())
		pids, _ := list.read() // What is missed here is killed when its time is up.
		children = append(children, pids...)
		list.Close()
	}
	return children
}

// eachProcess reads the table, newest first.
func eachProcess(seen func(Process)) error {
	dir, err := os.Open("/proc")
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(0)
	_ = dir.Close()
	for _, name := range slices.Backward(names) {
		if name[0] < '1' || name[0] > '9' {
			continue
		}
		pid, _ := strconv.Atoi(name)
		if p, ok := ReadProcess(pid); ok {
			seen(p)
		}
	}
	return err
}

// ReadProcess reports false for a process that is hidden or gone.
func ReadProcess(pid int) (Process, bool) {
	// Bare system calls: os.ReadFile makes twice as many, and this races forks.
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/stat", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return Process{}, false
	}
	defer syscall.Close(fd)
	var buffer [512]byte
	n, _ := syscall.Read(fd, buffer[:])
	stat := buffer[:max(n, 0)]
	// The name before these fields may itself hold spaces and brackets.
	nameEnds := bytes.LastIndexByte(stat, ')')
	fields := bytes.Fields(stat[nameEnds+1:])
	if len(fields) < 20 {
		return Process{}, false
	}
	p := Process{PID: pid, Stopped: fields[0][0] == 'T', name: string(stat[bytes.IndexByte(stat, '(')+1 : nameEnds])}
	// A process whose first thread has exited looks dead while its others run.
	p.Zombie = fields[0][0] == 'Z' && string(fields[17]) == "1"
	p.Parent, _ = strconv.Atoi(string(fields[1]))
	p.Group, _ = strconv.Atoi(string(fields[2]))
	p.Session, _ = strconv.Atoi(string(fields[3]))
	p.Started, _ = strconv.ParseUint(string(fields[19]), 10, 64)
	p.Working = fields[0][0] == 'R' || fields[0][0] == 'D'
	for _, field := range fields[11:15] {
		ticks, _ := strconv.Atoi(string(field))
		p.CPU += time.Duration(ticks) * clockTick
	}
	return p, true
}

// clockTick is the unit of the times in /proc.
const clockTick = 10 * time.Millisecond

// BytesMoved counts what a process and its dead children have read and written.
func BytesMoved(pid int) uint64 {
	var read, written uint64
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/io")
	_, _ = fmt.Sscanf(string(text), "rchar: %d\nwchar: %d", &read, &written)
	return read + written
}

// isThread reports whether id names a thread that is not the first of its process.
func isThread(id int) bool {
	return errors.Is(unix.Tgkill(id, id, 0), syscall.ESRCH) && syscall.Kill(id, 0) != syscall.ESRCH
}
