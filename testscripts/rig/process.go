package rig

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Build compiles packages of this module into dir, with any further flags of "go build".
func Build(dir string, static bool, args ...string) error {
	build := exec.Command("go", append([]string{"build", "-o", dir + "/"}, args...)...)
	cgo := "CGO_ENABLED=1"
	if static {
		cgo = "CGO_ENABLED=0"
	}
	build.Env = append(os.Environ(), cgo)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}

// A Process is a child that is waited for in the background.
type Process struct {
	Cmd  *exec.Cmd
	done chan struct{}
}

// Launch starts cmd. Unless told otherwise it has a session of its own, so that
// it behaves the same whether or not the caller has a terminal.
func Launch(cmd *exec.Cmd) (*Process, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{Cmd: cmd, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		_ = cmd.Wait()
	}()
	return p, nil
}

// PID is the process's ID.
func (p *Process) PID() int { return p.Cmd.Process.Pid }

// Signal does nothing once the process has exited.
func (p *Process) Signal(sig syscall.Signal) { _ = p.Cmd.Process.Signal(sig) }

// Done closes when the process has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited reports whether the process has exited.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait returns the exit status, or minus the signal that killed the process.
func (p *Process) Wait() int {
	<-p.done
	if status := p.Cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return -int(status.Signal())
	}
	return p.Cmd.ProcessState.ExitCode()
}

// A Row is a process as /proc shows it.
type Row struct {
	PID, Parent, Threads int
	Name                 string
	State                byte
}

// Stat returns the zero Row for a process that does not exist.
func Stat(pid int) Row {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	end := bytes.LastIndexByte(stat, ')')
	if err != nil || end < 0 {
		return Row{}
	}
	fields := bytes.Fields(stat[end+1:])
	parent, _ := strconv.Atoi(string(fields[1]))
	threads, _ := strconv.Atoi(string(fields[17]))
	return Row{PID: pid, Parent: parent, Threads: threads, Name: string(stat[bytes.IndexByte(stat, '(')+1 : end]), State: fields[0][0]}
}

// Table lists all processes, zombies included.
func Table() []Row {
	entries, _ := os.ReadDir("/proc")
	var table []Row
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if row := Stat(pid); row.PID != 0 {
				table = append(table, row)
			}
		}
	}
	return table
}

// Children lists a process's children.
func Children(parent int) []Row {
	return slices.DeleteFunc(Table(), func(row Row) bool { return row.Parent != parent })
}

// Guard returns the ID of a supervisor's oldest guard, or 0.
func Guard(supervisor int) int {
	children := Children(supervisor)
	if i := slices.IndexFunc(children, func(r Row) bool { return r.Name == "leader-guard" && r.State != 'Z' }); i >= 0 {
		return children[i].PID
	}
	return 0
}

// Descriptors counts a process's open files.
func Descriptors(pid int) int {
	entries, _ := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/fd")
	return len(entries)
}

// Memory returns a line of smaps_rollup, such as "Pss" or "Anonymous", in KiB.
func Memory(pid int, field string) int {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/smaps_rollup")
	_, rest, _ := strings.Cut(string(data), "\n"+field+":")
	var kib int
	_, _ = fmt.Sscan(rest, &kib)
	return kib
}

// Await polls until the condition holds, and reports whether it did in time.
func Await(timeout time.Duration, condition func() bool) bool {
	for end := time.Now().Add(timeout); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
	}
	return true
}

// AdoptOrphans makes this process the parent of whatever its children leave behind.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// Descendants lists the children that this process has started or adopted, except the spared ones.
func Descendants(spared ...Row) []Row {
	return slices.DeleteFunc(Children(os.Getpid()), func(child Row) bool {
		return slices.ContainsFunc(spared, func(s Row) bool { return s.PID == child.PID })
	})
}

// KillDescendants kills all that this process has started or adopted, and reaps the orphans among them.
func KillDescendants(spared ...Row) {
	Await(10*time.Second, func() bool {
		children := Descendants(spared...)
		for _, child := range children {
			_ = syscall.Kill(child.PID, syscall.SIGKILL)
			_, _ = syscall.Wait4(child.PID, nil, syscall.WNOHANG, nil)
		}
		return len(children) == 0
	})
}

// CleanEnv returns an environment with only PATH from the user's, so that no real kubeconfig is found.
func CleanEnv(home string, more ...string) []string {
	return append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}, more...)
}
