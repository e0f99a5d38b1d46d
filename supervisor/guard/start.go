package guard

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"leaderexec/internal/clock"
	_ "leaderexec/supervisor/guard/keeper" // Its init runs the guard when this binary is started as one.
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// Options are fixed for the life of a Guard.
type Options struct {
	protocol.Setup
	Streams Streams
	// Warm gives the job a pipe, through which it is activated.
	Warm bool
}

// Streams are the standard streams of a guard and its commands. Where one is nil, they inherit
// leaderexec's.
type Streams struct{ Stdin, Stdout, Stderr *os.File }

func (s Streams) descriptors() []uintptr {
	descriptors := []uintptr{0, 1, 2}
	for i, file := range []*os.File{s.Stdin, s.Stdout, s.Stderr} {
		if file != nil {
			descriptors[i] = file.Fd()
		}
	}
	return descriptors
}

// Start starts a guard, without waiting for it to be ready. Call it within [Supervise].
func Start(options Options) (*Guard, error) {
	alarm, err := clock.NewAlarm()
	if err != nil {
		return nil, err
	}
	g := &Guard{
		events:        make(chan protocol.Event, 32),
		signalAnswers: make(chan bool, 1),
		dead:          make(chan struct{}),
		wakeWriter:    make(chan struct{}, 1),
		wakeWatchdog:  make(chan struct{}, 1),
		killAt:        clock.Never,
		graceEnds:     clock.Never,
	}
	if err := g.fork(options); err != nil {
		alarm.Close()
		g.closeFiles()
		return nil, fmt.Errorf("cannot start the guard process: %w; check the limits on processes and open files", err)
	}
	g.Send(options.Setup)
	g.warmUpGob()
	reserveThreads()

	// wait ends by closing g.dead, which Dismiss returns. That stops the other two goroutines. They are
	// not joined, since nothing depends on them once the guard and its tree are gone.
	go g.writeOrders()
	go g.runWatchdog(alarm)
	go g.wait()
	return g, nil
}

// forkMu is held while a helper process is started. A guard's end of its socket is inheritable
// during that time, and must not leak into another helper.
var forkMu sync.Mutex

// fork starts the guard process, and sets g.process, g.socket and g.pipe.
func (g *Guard) fork(options Options) error {
	forkMu.Lock()
	defer forkMu.Unlock()
	ourEnd, guardsEnd, err := socketPair()
	if err != nil {
		return err
	}
	defer syscall.Close(guardsEnd)
	// os.NewFile uses Go's poller, rather than a thread, for a descriptor that is non-blocking.
	err = syscall.SetNonblock(ourEnd, true)
	g.socket = os.NewFile(uintptr(ourEnd), "guard")
	if err != nil {
		return err
	}

	// The guard inherits its end under the same number. Moving it to a fixed number could overwrite
	// a descriptor that the user has passed for the job.
	args := []string{tree.GuardName, strconv.Itoa(guardsEnd), strconv.Itoa(syscall.Getpgrp())}
	if options.Warm {
		args = append(args, "warm")
		g.pipe, err = sendPipe(ourEnd)
		if err != nil {
			return err
		}
	}
	pid, err := syscall.ForkExec(tree.Self(), args, &syscall.ProcAttr{
		Env:   helperEnv(),
		Files: options.Streams.descriptors(),
		// In its own process group, the guard is not suspended by Ctrl-Z. It stays in the same
		// session, so that the job can still open /dev/tty.
		Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		return err
	}
	g.process = tree.LookUp(pid)
	return nil
}

// socketPair returns two connected sockets. Only guardsEnd is inherited by children.
func socketPair() (ourEnd, guardsEnd int, err error) {
	// ForkLock keeps other goroutines from forking before close-on-exec has been set.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, 0, err
	}
	syscall.CloseOnExec(pair[0])
	return pair[0], pair[1], nil
}

// sendPipe creates a warm job's pipe, sends both ends to the guard, and returns the writing end.
// They are sent over the socket rather than inherited, so that they cannot leak into another child.
func sendPipe(socket int) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	_ = reader.Chmod(0o444) // A job that runs as another user can then open it as /dev/fd/N.
	readerFD := int(reader.Fd())
	writerFD := int(writer.Fd())

	// The job's read must block, and the guard's write must not.
	readerErr := syscall.SetNonblock(readerFD, false)
	writerErr := syscall.SetNonblock(writerFD, true)
	// Descriptors can only be sent along with at least one byte of data.
	sendErr := syscall.Sendmsg(socket, []byte{0}, syscall.UnixRights(readerFD, writerFD), nil, 0)
	if err := errors.Join(readerErr, writerErr, sendErr); err != nil {
		_ = writer.Close()
		return nil, err
	}
	return writer, nil
}

// closeFiles closes the socket and the pipe. Either may be nil, or already closed.
func (g *Guard) closeFiles() {
	_ = g.socket.Close()
	_ = g.pipe.Close()
}

// helperEnv returns the environment of a helper process. Commands do not inherit it.
func helperEnv() []string {
	return append([]string{
		// With one thread for Go code, the process stays small.
		"GOMAXPROCS=1",
		// Otherwise the runtime keeps cgroup files open, on descriptors that a warm job could use.
		"GODEBUG=containermaxprocs=0",
	}, os.Environ()...)
}

// warmUpGob sends orders that change nothing. gob compiles each type on its first use, which should
// not happen during a handover.
func (g *Guard) warmUpGob() {
	g.Send(protocol.Extend{StopAt: clock.Never, KillAt: clock.Never})
	g.Send(protocol.Run{})
	g.Send(protocol.Ping{})
}

// reserveThreads creates leaderexec's threads before any job starts; see [tree.ReserveThreads].
// Two run Go code, and one polls. The rest wait: for signals, stderr, a credential plugin or files.
var reserveThreads = sync.OnceFunc(func() {
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 2))
	tree.ReserveThreads(9)
})
