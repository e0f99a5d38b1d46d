package keeper

import (
	"errors"
	"fmt"
	"strconv"
	"syscall"

	"leaderexec/supervisor/guard/protocol"

	"golang.org/x/sys/unix"
)

// A warm job is activated through a pipe. Guard and supervisor both hold its writing end,
// so that when either is killed, the job is killed before it can read the end of the file.

// PipeVariable names the descriptor that a warm job reads.
const PipeVariable = "LEADER_FD"

// jobNumbers are the descriptors that dash can redirect. Scripts like to use 3, 4 and 9 themselves.
var jobNumbers = [...]int{8, 7, 6, 5, 9, 4, 3}

// A pipe is the guard's two ends. It keeps the reading one, so that a job may close its own.
type pipe struct{ reader, writer int }

// receivePipe comes before the guard opens anything, while low numbers are free.
func receivePipe(socket int) (*pipe, error) {
	control := make([]byte, unix.CmsgSpace(8))
	_, size, _, _, err := syscall.Recvmsg(socket, make([]byte, 1), control, 0)
	var ends []int
	if messages, _ := syscall.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		ends, _ = syscall.ParseUnixRights(&messages[0])
	}
	if len(ends) != 2 {
		return nil, errors.Join(errors.New("it has no descriptor for --warm; raise the limit on open files"), err)
	}
	p := &pipe{ends[0], ends[1]}
	syscall.CloseOnExec(p.reader)
	syscall.CloseOnExec(p.writer)
	for _, number := range jobNumbers {
		if number == p.reader {
			break
		}
		if _, err := unix.FcntlInt(uintptr(number), unix.F_GETFD, 0); errors.Is(err, syscall.EBADF) {
			p.reader, err = unix.FcntlInt(uintptr(p.reader), unix.F_DUPFD_CLOEXEC, number)
			return p, err
		}
	}
	return p, nil
}

// lend lets the next fork inherit the reading end, and returns the variable that names it.
func (p *pipe) lend() (variable string, takeBack func()) {
	_, _ = unix.FcntlInt(uintptr(p.reader), unix.F_SETFD, 0)
	return PipeVariable + "=" + strconv.Itoa(p.reader), func() { syscall.CloseOnExec(p.reader) }
}

// activate writes the line, unless it is empty or too late, and ends the file.
func (k *keeper) activate(line string) {
	k.checkDeadline()
	if k.pipe == nil || line != "" && (k.overdue || k.stopping) {
		return
	}
	if line != "" {
		if _, err := syscall.Write(k.pipe.writer, []byte(line+"\n")); err != nil {
			k.complain(pipeRefused, fmt.Errorf("cannot tell the job that it leads: %w", err))
			k.stopAt = 0 // The job would never start its work, so end the term.
			return
		}
		k.report(protocol.Event{Kind: protocol.Activated})
	}
	_ = syscall.Close(k.pipe.writer)
	k.pipe = nil
	k.report(protocol.Event{Kind: protocol.PipeClosed})
}
