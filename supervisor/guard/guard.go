// Package guard runs commands under a second process, which kills all their
// descendants by a deadline even if this one is frozen or dead. This process
// keeps the same deadline, in case it is the guard that fails.
package guard

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	_ "leaderexec/supervisor/guard/keeper" // It takes over this binary when that is started as a guard.
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// Options are fixed for a Guard's life.
type Options struct {
	protocol.Setup
	Streams Streams
	// Warm gives the job a pipe, on which it can be activated.
	Warm bool
}

// Streams replace this process's own for the guard and its commands, where they are set.
type Streams struct{ Stdin, Stdout, Stderr *os.File }

// A Guard is the handle on a guard process. Only Got can block.
type Guard struct {
	process tree.Process
	socket  *os.File
	// pipe is our writing end of a warm job's, or nil.
	pipe   *os.File
	events chan protocol.Event
	got    chan bool
	// dead closes when the guard has been reaped and its tree is gone.
	dead chan struct{}
	// nudge wakes the writer; recheck wakes the watchdog.
	nudge, recheck chan struct{}

	mu                sync.Mutex
	outbox            []protocol.Order
	killAt, graceEnds clock.Instant
	// askedAt is when the guard was asked for a sign of life that has not come.
	askedAt  clock.Instant
	commands []int
	// forking is set from an order to run until its answer; only then is commands complete.
	forking bool
	reaped  bool

	// sweeping is held while the watchdog decides and kills. An empty tree is reported only after that, with victims complete.
	sweeping sync.Mutex
	victims  string
}

// oneFork keeps one guard's socket from leaking into another.
var oneFork sync.Mutex

// Start starts a guard, without waiting for it to be ready.
func Start(options Options) (*Guard, error) {
	alarm, err := clock.NewAlarm()
	if err != nil {
		return nil, err
	}
	pid, socket, pipe, err := fork(options)
	if err != nil {
		alarm.Close()
		return nil, fmt.Errorf("cannot start the guard process: %w; check the limits on processes and open files", err)
	}
	g := &Guard{
		socket: socket, pipe: pipe, events: make(chan protocol.Event, 32), got: make(chan bool, 1), dead: make(chan struct{}),
		nudge: make(chan struct{}, 1), recheck: make(chan struct{}, 1), killAt: clock.Never, graceEnds: clock.Never,
	}
	g.process = tree.LookUp(pid)
	g.Send(options.Setup)
	// These change nothing. gob compiles each type on its first use, which should not be during a handover.
	g.Send(protocol.Extend{StopAt: clock.Never, KillAt: clock.Never})
	g.Send(protocol.Run{})
	g.Send(protocol.Ping{})
	reserveSupervisorThreads()
	go g.write()
	go g.watchdog(alarm)
	go g.wait()
	return g, nil
}

func fork(options Options) (pid int, socket, pipe *os.File, err error) {
	oneFork.Lock()
	defer oneFork.Unlock()
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return 0, nil, nil, err
	}
	// The guard's end stays on its own number: moving it could overwrite one of the user's.
	defer syscall.Close(pair[1])
	err = syscall.SetNonblock(pair[0], true)
	socket = os.NewFile(uintptr(pair[0]), "guard")
	files := []uintptr{0, 1, 2}
	for i, file := range []*os.File{options.Streams.Stdin, options.Streams.Stdout, options.Streams.Stderr} {
		if file != nil {
			files[i] = file.Fd()
		}
	}
	args := []string{tree.GuardName, strconv.Itoa(pair[1]), strconv.Itoa(syscall.Getpgrp())}
	if err == nil && options.Warm {
		args = append(args, "warm")
		pipe, err = sendPipe(pair[0])
	}
	if err == nil {
		// A group of its own keeps Ctrl-Z off the guard; the same session keeps /dev/tty for the job.
		pid, err = syscall.ForkExec(tree.Self(), args, &syscall.ProcAttr{Env: guardEnv(), Files: files, Sys: &syscall.SysProcAttr{Setpgid: true}})
	}
	if err != nil {
		_, _ = socket.Close(), pipe.Close()
	}
	return pid, socket, pipe, err
}

// guardEnv has one thread run the guard's Go code, which keeps it small, and keeps the
// runtime's cgroup files off the descriptors that a warm job can use. Commands bring their own.
func guardEnv() []string {
	return append([]string{"GOMAXPROCS=1", "GODEBUG=containermaxprocs=0"}, os.Environ()...)
}

// Events returns the guard's events, in order.
func (g *Guard) Events() <-chan protocol.Event { return g.events }

// Run starts a command.
func (g *Guard) Run(c protocol.Command) {
	g.change(func() { g.forking = true })
	g.Send(protocol.Run{Command: c})
}

// Extend sets when the tree gets the stop signal, and when it is killed.
func (g *Guard) Extend(order protocol.Extend) {
	g.Send(order)
	g.change(func() { g.killAt = order.KillAt })
}

// Stop sends the stop signal, to the command first, and kills the tree after
// grace, or at the deadline if that is sooner.
func (g *Guard) Stop(grace time.Duration) {
	now := clock.Now()
	at := now.Add(grace)
	g.Send(protocol.Stop{EveryoneAt: protocol.LastQuarter(now, at), KillAt: at})
	g.change(func() {
		if g.occupied() {
			g.graceEnds = min(g.graceEnds, at)
		}
	})
}

// Dismiss has the guard kill what is left and exit. The channel closes when it has.
func (g *Guard) Dismiss() <-chan struct{} {
	g.Send(protocol.Dismiss{})
	g.change(func() { g.killAt = 0 })
	return g.dead
}

func (g *Guard) occupied() bool { return g.forking || len(g.commands) > 0 }

func (g *Guard) change(edit func()) {
	g.mu.Lock()
	edit()
	g.mu.Unlock()
	wake(g.recheck)
}

// Send is for the orders that the watchdog need not know of.
func (g *Guard) Send(order protocol.Order) {
	g.mu.Lock()
	g.outbox = append(g.outbox, order)
	g.mu.Unlock()
	wake(g.nudge)
}

func wake(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// write is the one goroutine that a frozen guard can block.
func (g *Guard) write() {
	for out := gob.NewEncoder(g.socket); ; {
		select {
		case <-g.dead:
			return
		case <-g.nudge:
		}
		g.mu.Lock()
		orders := g.outbox
		g.outbox = nil
		g.mu.Unlock()
		if len(orders) == 0 {
			continue
		}
		if err := out.Encode(orders); err != nil && !protocol.PeerIsGone(err) {
			// The guard has missed an order and can no longer be trusted, so this process kills the tree.
			g.events <- protocol.Event{Kind: protocol.Trouble, Text: "cannot reach the guard process: " + err.Error()}
			g.killGuard()
			return
		}
	}
}

// Got reports whether the guard has just been sent sig.
func (g *Guard) Got(sig syscall.Signal) bool {
	for range len(g.got) {
		<-g.got // The late answer to an earlier question.
	}
	g.Send(protocol.AskSignal{Number: sig})
	select {
	case got := <-g.got:
		return got
	case <-g.dead:
	case <-time.After(answerPatience):
	}
	return false
}

// sendPipe makes a warm job's pipe, and returns its writing end. Sent over the socket, it cannot leak into another child.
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

// A job that forks up to its limit leaves no room for a thread, so they are made before any job starts.
// Two run Go code and one polls. The rest wait: for signals, stderr, a credential plugin, or files.
var reserveSupervisorThreads = sync.OnceFunc(func() {
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 2))
	tree.ReserveThreads(9)
})
