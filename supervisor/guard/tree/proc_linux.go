package tree

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"
)

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// eachProcess calls visit for each visible process, newest first.
func eachProcess(visit func(Process)) error {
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
		if p, visible := ReadProcess(pid); visible {
			visit(p)
		}
	}
	return err
}

// ReadProcess reads one row of the process table. It returns false if the process is hidden or gone.
func ReadProcess(pid int) (p Process, visible bool) {
	// This races with a job's forks, and os.ReadFile would make twice as many system calls.
	fd, err := syscall.Open(procPath(pid, "stat"), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return Process{}, false
	}
	defer syscall.Close(fd)
	var buffer [512]byte
	n, _ := syscall.Read(fd, buffer[:])
	return parseStat(pid, buffer[:max(n, 0)])
}

// Fields of /proc/PID/stat, counted from the first one after the name. See proc_pid_stat(5).
const (
	statState   = 0
	statParent  = 1
	statGroup   = 2
	statSession = 3
	// Four fields hold CPU time: user and system, of the process and then of its reaped children.
	statFirstCPU = 11
	statLastCPU  = 14
	statThreads  = 17
	statStarted  = 19
)

// clockTick is the unit of the times in /proc.
const clockTick = 10 * time.Millisecond

// parseStat parses "PID (NAME) STATE PARENT …". It returns false if fields are missing.
func parseStat(pid int, stat []byte) (Process, bool) {
	// The name may itself contain spaces and parentheses.
	nameStart := bytes.IndexByte(stat, '(') + 1
	nameEnd := bytes.LastIndexByte(stat, ')')
	fields := bytes.Fields(stat[nameEnd+1:])
	if len(fields) <= statStarted {
		return Process{}, false
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(string(fields[field]))
		return n
	}
	state := fields[statState][0]
	p := Process{
		PID:     pid,
		Parent:  number(statParent),
		Group:   number(statGroup),
		Session: number(statSession),
		Stopped: state == 'T',
		// A process whose main thread has exited is in state Z even while its other threads run.
		Zombie:  state == 'Z' && number(statThreads) == 1,
		Working: state == 'R' || state == 'D',
		name:    string(stat[nameStart:nameEnd]),
	}
	p.Started, _ = strconv.ParseUint(string(fields[statStarted]), 10, 64)
	for field := statFirstCPU; field <= statLastCPU; field++ {
		p.CPU += time.Duration(number(field)) * clockTick
	}
	return p, true
}

// BytesMoved returns how much a process and its reaped children have read and written, or 0 if
// that is unknown.
func BytesMoved(pid int) uint64 {
	var read, written uint64
	text, _ := os.ReadFile(procPath(pid, "io"))
	_, _ = fmt.Sscanf(string(text), "rchar: %d\nwchar: %d", &read, &written)
	return read + written
}
