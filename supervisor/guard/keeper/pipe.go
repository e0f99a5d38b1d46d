package keeper

import (
	"errors"
	"fmt"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"leaderexec/supervisor/guard/protocol"
)

// A warm job is activated through a pipe. Both the guard and the supervisor hold its writing end.
// So if either is killed, the other kills the job before the job can read the end of the file.

// PipeVariable is the environment variable that gives a warm job the descriptor to read.
const PipeVariable = "LEADER_FD"

// preferredDescriptors are those that dash can redirect, best first. Scripts often use 3, 4 and 9
// themselves.
var preferredDescriptors = [...]int{8, 7, 6, 5, 9, 4, 3}

// A pipe is the guard's two ends of a warm job's pipe. The guard keeps the reading end open, so
// that its write succeeds even if the job has closed its own.
type pipe struct{ reader, writer int }

// receivePipe receives both ends from the supervisor, in an SCM_RIGHTS message on the socket.
func receivePipe(socket int) (*pipe, error) {
	const twoDescriptors = 8 // Bytes.
	control := make([]byte, unix.CmsgSpace(twoDescriptors))
	_, controlSize, _, _, err := syscall.Recvmsg(socket, make([]byte, 1), control, 0)
	var ends []int
	messages, _ := syscall.ParseSocketControlMessage(control[:controlSize])
	if len(messages) == 1 {
		ends, _ = syscall.ParseUnixRights(&messages[0])
	}
	if len(ends) != 2 {
		// The kernel drops the descriptors that would exceed the limit.
		return nil, errors.Join(errors.New("it has no descriptor for --warm; raise the limit on open files"), err)
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	reader, err := toPreferredDescriptor(ends[0])
	if err != nil {
		return nil, err
	}
	return &pipe{reader: reader, writer: ends[1]}, nil
}

// toPreferredDescriptor duplicates fd to the best free descriptor. It returns fd itself if no
// better one is free.
func toPreferredDescriptor(fd int) (int, error) {
	for _, preferred := range preferredDescriptors {
		if preferred == fd {
			break
		}
		if descriptorIsFree(preferred) {
			// This takes the lowest free descriptor from preferred on, which is preferred itself.
			return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, preferred)
		}
	}
	return fd, nil
}

func descriptorIsFree(fd int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return errors.Is(err, syscall.EBADF)
}

// makeInheritable clears close-on-exec, so that the next child inherits the reading end.
func (p *pipe) makeInheritable() { _, _ = unix.FcntlInt(uintptr(p.reader), unix.F_SETFD, 0) }

// makePrivate undoes makeInheritable.
func (p *pipe) makePrivate() { syscall.CloseOnExec(p.reader) }

// variable returns the entry for the job's environment.
func (p *pipe) variable() string { return PipeVariable + "=" + strconv.Itoa(p.reader) }

// activate writes line to the warm job and closes the pipe, unless it is too late for the job to
// start working. With an empty line, it only closes the pipe.
func (k *keeper) activate(line string) {
	k.updateOverdue()
	if k.pipe == nil {
		return
	}
	if line == "" {
		k.closePipe()
		return
	}
	if k.overdue || k.stopping {
		return
	}
	if _, err := syscall.Write(k.pipe.writer, []byte(line+"\n")); err != nil {
		k.reportFailure(activationFailed, fmt.Errorf("cannot activate the warm job: %w", err))
		k.stopAt = 0 // The job would never start its work, so end the term.
		return
	}
	k.report(protocol.Event{Kind: protocol.Activated})
	k.closePipe()
}

// closePipe closes the guard's writing end. The event makes the supervisor close the other one.
func (k *keeper) closePipe() {
	_ = syscall.Close(k.pipe.writer)
	k.pipe = nil
	k.report(protocol.Event{Kind: protocol.PipeClosed})
}
