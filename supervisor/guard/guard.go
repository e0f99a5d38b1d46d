// Package guard runs commands under a second process, which kills all their
// descendants by a deadline even if this one is frozen or dead. This process
// keeps the same deadline, in case it is the guard that fails.
package guard

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/signals"
)

// A Command is a program to run. Args includes its name.
type Command struct {
	Path      string
	Args, Env []string
	Streams   Streams
	Placement signals.Placement
}

// Options are fixed for a Guard's life.
type Options struct {
	StopSignal syscall.Signal
	// Ignored signals are ignored in commands from their start.
	Ignored []syscall.Signal
	// Will is this binary's arguments and environment, for the guard to run
	// if this process dies, once the tree is gone.
	Will Command
	// Renewer is this binary's too. The guard runs it, with the reason as one more
	// argument, while a tree that is past its deadline cannot be killed.
	Renewer Command
	// Share, if set, is a file on which the guard keeps a shared flock.
	Share string
	// Output replaces stderr, if set.
	Output *os.File
	// Warm gives the job a descriptor, named by TellVariable, on which it can be told.
	Warm bool
}

// A Guard is the handle on a guard process. Its methods never block.
type Guard struct {
	process process
	socket  *os.File
	// pipe is our writing end of a warm job's, or nil.
	pipe   *os.File
	events chan Event
	got    chan bool
	// dead closes when the guard has been reaped and its tree is gone.
	dead chan struct{}
	// nudge wakes the writer; recheck wakes the watchdog.
	nudge, recheck chan struct{}

	mu                sync.Mutex
	outbox            []byte
	killAt, graceEnds clock.Instant
	// askedAt is when the guard was asked for a sign of life that has not come.
	askedAt  clock.Instant
	commands []int
	// forking is set from an order to run until its answer; only then is commands complete.
	forking bool
	reaped  bool

	// sweeping is held while the watchdog kills, so that victims is complete when the tree is heard to be empty.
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
		socket: socket, pipe: pipe, events: make(chan Event, 32), got: make(chan bool, 1), dead: make(chan struct{}),
		nudge: make(chan struct{}, 1), recheck: make(chan struct{}, 1), killAt: clock.Never, graceEnds: clock.Never,
	}
	g.process = lookUp(pid)
	for _, sig := range options.Ignored {
		g.send(message{kind: orderIgnore, a: int64(sig)})
	}
	g.send(message{kind: orderStopSig, a: int64(options.StopSignal)})
	if options.Will.Args != nil {
		g.send(message{kind: orderWill, args: options.Will.Args, env: options.Will.Env})
	}
	if options.Renewer.Args != nil {
		g.send(message{kind: orderRenewer, args: options.Renewer.Args, env: options.Renewer.Env})
	}
	if options.Share != "" {
		g.send(message{kind: orderShare, text: options.Share})
	}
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
	if options.Output != nil {
		files[2] = options.Output.Fd()
	}
	args := []string{ProcessName, strconv.Itoa(pair[1]), strconv.Itoa(syscall.Getpgrp())}
	if err == nil && options.Warm {
		args = append(args, "warm")
		pipe, err = sendPipe(pair[0])
	}
	if err == nil {
		// A group of its own keeps Ctrl-Z off the guard; the same session keeps /dev/tty for the job.
		pid, err = syscall.ForkExec(Self(), args, &syscall.ProcAttr{Env: guardEnv(), Files: files, Sys: &syscall.SysProcAttr{Setpgid: true}})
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

// Events returns the news, in order.
func (g *Guard) Events() <-chan Event { return g.events }

// Run starts a command. Earlier ones with the same Streams must have exited, but their descendants may live on.
func (g *Guard) Run(c Command) {
	g.change(func() { g.forking = true })
	g.send(message{kind: orderRun, text: c.Path, args: c.Args, env: c.Env, a: int64(c.Streams), b: int64(c.Placement)})
}

// Signal sends sig to the running command alone.
func (g *Guard) Signal(sig syscall.Signal) { g.send(message{kind: orderSignal, a: int64(sig)}) }

// AskToStop is Signal for a request to stop, unless its sender has delivered it already.
// If it is the stop signal, the command does not get that again.
func (g *Guard) AskToStop(sig syscall.Signal, delivered bool) {
	g.send(message{kind: orderAskToStop, a: int64(sig), b: flag(delivered)})
}

// Extend sets when the tree gets the stop signal, and when it is killed.
func (g *Guard) Extend(stopAt, killAt clock.Instant) {
	g.send(message{kind: orderExtend, a: int64(stopAt), b: int64(killAt)})
	g.change(func() { g.killAt = killAt })
}

// SignalEveryone sends the stop signal to each process of the tree that has not had it.
func (g *Guard) SignalEveryone() { g.send(message{kind: orderStop, a: int64(clock.Never)}) }

// Stop sends the stop signal, to the command first, and kills the tree after
// grace, or at the deadline if that is sooner.
func (g *Guard) Stop(grace time.Duration) {
	now := clock.Now()
	at := now.Add(grace)
	g.send(message{kind: orderStop, a: int64(at), b: int64(lastQuarter(now, at))})
	g.change(func() {
		if g.occupied() {
			g.graceEnds = min(g.graceEnds, at)
		}
	})
}

// Dismiss has the guard kill what is left and exit. The channel closes when it has.
func (g *Guard) Dismiss() <-chan struct{} {
	g.send(message{kind: orderDismiss})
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

func (g *Guard) send(order message) {
	g.mu.Lock()
	g.outbox = order.appendTo(g.outbox)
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
	for {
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
		if _, err := g.socket.Write(orders); err != nil && !peerIsGone(err) {
			// It has missed an order, so the killing falls to us.
			g.events <- Event{Kind: Trouble, Err: fmt.Errorf("cannot reach the guard process: %w", err)}
			g.killGuard()
			return
		}
	}
}
