package guard

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// A warm job is told through a pipe. Guard and supervisor both hold its writing end,
// so that when either is killed, the job is killed before it can read the end of the file.

// TellVariable names the descriptor that a warm job reads.
const TellVariable = "LEADER_FD"

// jobNumbers are the descriptors that dash can redirect. Scripts like to use 3, 4 and 9 themselves.
var jobNumbers = [...]int{8, 7, 6, 5, 9, 4, 3}

// sendPipe makes the pipe and returns its writing end. Sent over the socket, it cannot leak into another child.
func sendPipe(socket int) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	_ = reader.Chmod(0o444) // So that a job under another user can open it as /dev/fd/N.
	ends := []int{int(reader.Fd()), int(writer.Fd())}
	err = errors.Join(syscall.SetNonblock(ends[0], false), syscall.SetNonblock(ends[1], true),
		syscall.Sendmsg(socket, []byte{0}, syscall.UnixRights(ends...), nil, 0))
	if err != nil {
		_ = writer.Close()
	}
	return writer, err
}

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
	return TellVariable + "=" + strconv.Itoa(p.reader), func() { syscall.CloseOnExec(p.reader) }
}

// answer writes the line, unless it is empty or too late, and ends the file.
func (k *keeper) answer(line string) {
	if k.checkDeadline(); k.pipe == nil || line != "" && (k.overdue || k.stopping) {
		return
	}
	if line != "" {
		if _, err := syscall.Write(k.pipe.writer, []byte(line+"\n")); err != nil {
			k.tell(pipeRefused, fmt.Errorf("cannot tell the job that it leads: %w", err))
			k.stopAt = 0 // A term in which nothing works must end.
			return
		}
	}
	_ = syscall.Close(k.pipe.writer)
	k.pipe = nil
	k.report(message{kind: reportAnswered, a: flag(line != "")})
}

// Tell has the guard write a line to a warm job, unless the deadline has passed.
func (g *Guard) Tell(line string) { g.send(message{kind: orderTell, text: line}) }

// NeverTell has a warm job read the end of the file.
func (g *Guard) NeverTell() { g.send(message{kind: orderTell}) }
