package tree

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"strconv"
)

// A ChildList is the kernel's list of one thread's children, /proc/PID/task/TID/children. It
// includes the processes that /proc hides. It is opened in advance, so that reading it works even
// when no descriptor is left.
type ChildList struct {
	file *os.File
	// err is why the list could not be opened.
	err error
}

// NoChildList is a list that has not been opened. Reading it fails.
var NoChildList = ChildList{err: errors.ErrUnsupported}

// OpenChildList opens the list of a process's main thread. If that fails, reading the list fails.
func OpenChildList(pid int) ChildList { return openThreadChildList(pid, strconv.Itoa(pid)) }

func openThreadChildList(pid int, thread string) ChildList {
	file, err := os.Open(procPath(pid, "task/"+thread+"/children"))
	return ChildList{file: file, err: err}
}

// Close closes the list, if it is open.
func (c ChildList) Close() { _ = c.file.Close() }

// read returns the current children, oldest first.
func (c ChildList) read() ([]int, error) {
	if c.err != nil {
		return nil, c.err
	}
	// Reading from offset 0 makes the kernel generate the list again.
	text, err := io.ReadAll(io.NewSectionReader(c.file, 0, math.MaxInt64))
	if err != nil {
		return nil, err // The last number may be truncated, and so name another process.
	}
	var pids []int
	for field := range bytes.FieldsSeq(text) {
		// Callers signal -pid, and to kill(2), 0 and -1 mean far more than one child's group.
		if pid, _ := strconv.Atoi(string(field)); pid > 1 {
			pids = append(pids, pid)
		}
	}
	return pids, nil
}

// childrenOf lists the children of all threads of a visible process, including hidden children.
// It ignores errors: a child that is missed here is still killed when the tree is.
func childrenOf(pid int) []int {
	var children []int
	threads, _ := os.ReadDir(procPath(pid, "task"))
	for _, thread := range threads {
		list := openThreadChildList(pid, thread.Name())
		pids, _ := list.read()
		list.Close()
		children = append(children, pids...)
	}
	return children
}
