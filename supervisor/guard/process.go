package guard

import (
	"bufio"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/signals"
)

// ProcessName is the guard's argv[0] and command name. It does not contain the
// supervisor's, so that killing or stopping that by name leaves the guard to act.
const ProcessName = "leader-guard"

// A keeper is the guard process.
type keeper struct {
	supervisor *os.File
	// outbox is written once per turn, so that an exit and an empty tree arrive together.
	outbox  []byte
	will    message
	callers int // The supervisor's process group.

	stopSignal     syscall.Signal
	stopAt, killAt clock.Instant
	// graceEnds is the kill time of a stop that was ordered. It lasts until the tree is empty.
	graceEnds clock.Instant
	overdue   bool

	command  int // The latest command, until it exits.
	tree     tree
	occupied bool
	stopping bool
	sweeps   int
	terminal *terminal
}

// The guard takes over during initialisation, ahead of client-go and the metrics
// library, whose own would double its start-up time and its memory. That also keeps
// it on the main thread: a command's PDEATHSIG fires when the forking thread exits.
func init() {
	if len(os.Args) > 0 && os.Args[0] == ProcessName {
		syscall.Exit(keep(os.Args))
	}
}

// keep is the guard process. It returns an exit status.
func keep(args []string) int {
	if len(args) != 3 {
		return 125
	}
	fd, _ := strconv.Atoi(args[1])
	callers, _ := strconv.Atoi(args[2])
	syscall.CloseOnExec(fd)
	alarm, err := clock.NewAlarm()
	if err != nil || syscall.SetNonblock(fd, true) != nil || becomeGuard() != nil {
		return 125
	}
	k := &keeper{
		supervisor: os.NewFile(uintptr(fd), "supervisor"), callers: callers, stopSignal: syscall.SIGTERM,
		stopAt: clock.Never, killAt: clock.Never, graceEnds: clock.Never,
		tree: tree{root: os.Getpid(), callers: callers},
	}
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	// Only the supervisor's orders count. Commands would inherit ignored signals, but not caught ones.
	signal.Notify(unheeded, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM,
		syscall.SIGABRT, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	return k.serve(k.readOrders(), children, alarm)
}

var unheeded = make(chan os.Signal, 1)

func (k *keeper) readOrders() <-chan message {
	orders := make(chan message, 16)
	go func() {
		defer close(orders)
		for in := bufio.NewReader(k.supervisor); ; {
			order, err := readMessage(in)
			if err != nil {
				return
			}
			orders <- order
		}
	}()
	return orders
}

func (k *keeper) serve(orders <-chan message, children <-chan os.Signal, alarm *clock.Alarm) int {
	for orders != nil || k.occupied {
		select {
		case order, open := <-orders:
			if open {
				k.obey(order)
			}
			if !open || order.kind == orderDismiss {
				orders, k.killAt = nil, 0
			}
		case <-children:
		case <-alarm.C:
		}
		next := k.enforce()
		if pollsTree && k.occupied && k.command == 0 {
			next = min(next, clock.Now().Add(20*time.Millisecond))
		}
		alarm.Set(next)
		if len(k.outbox) > 0 {
			// A handful of reports per command never fill the socket, even if the supervisor is frozen.
			_, _ = k.supervisor.Write(k.outbox)
			k.outbox = k.outbox[:0]
		}
	}
	if k.will.args == nil {
		return 0
	}
	// The supervisor died, and its tree is gone: nobody need wait for the Lease to expire.
	signal.Ignore(syscall.SIGTTOU)
	_ = syscall.Exec(self(), k.will.args, k.will.env)
	return 125
}

func (k *keeper) report(m message) { k.outbox = m.appendTo(k.outbox) }

func (k *keeper) obey(order message) {
	switch order.kind {
	case orderIgnore:
		signal.Ignore(syscall.Signal(order.a))
	case orderWill:
		k.will = order
	case orderDismiss:
		k.will = message{}
	case orderStopSig:
		k.stopSignal = syscall.Signal(order.a)
	case orderExtend:
		// A deadline that has passed stays passed, however late the news of a renewal.
		if k.checkDeadline(); k.overdue {
			k.killAt = min(k.killAt, clock.Instant(order.b))
		} else {
			k.stopAt, k.killAt = clock.Instant(order.a), clock.Instant(order.b)
		}
	case orderRun:
		k.run(order)
	case orderSignal:
		k.forward(syscall.Signal(order.a))
	case orderStop:
		if k.reap(); k.occupied {
			if k.command == 0 && !k.stopping {
				k.report(message{kind: reportLeftovers})
			}
			k.graceEnds = min(k.graceEnds, clock.Instant(order.a))
			k.stop()
		}
	default:
	}
}

func (k *keeper) checkDeadline() {
	if !k.overdue && clock.Now() >= min(k.stopAt, k.killAt) {
		k.overdue = true
		k.report(message{kind: reportOverdue})
	}
}

func (k *keeper) run(order message) {
	if k.checkDeadline(); k.overdue {
		k.report(message{kind: reportRefused})
		return
	}
	pid, err := k.start(order.path, order.args, order.env, Streams(order.a), signals.Placement(order.b))
	if err != 0 {
		k.report(message{kind: reportRefused, a: int64(err)})
		return
	}
	k.command, k.occupied = pid, true
	k.tree.started(pid)
	k.report(message{kind: reportStarted, a: int64(pid)})
}

func (k *keeper) forward(sig syscall.Signal) {
	if k.command == 0 {
		return
	}
	command := process{pid: k.command}
	if sig == syscall.SIGTERM || sig == syscall.SIGINT {
		found, _ := readProcess(k.command)
		command.stopped = found.stopped
	}
	command.signal(sig)
}

// stop sends the stop signal to whatever has not had it yet.
func (k *keeper) stop() {
	k.stopping = true
	if clock.Now() < min(k.killAt, k.graceEnds) {
		k.tree.signalOnce(k.stopSignal)
	}
}

// enforce does what the time calls for, and returns when to look again.
func (k *keeper) enforce() clock.Instant {
	k.checkDeadline()
	// A tree is killed before it is reaped: its zombies still name the groups of the living.
	killing := k.occupied && clock.Now() >= min(k.killAt, k.graceEnds)
	if killing && k.sweeps > 0 {
		k.tree.kill()
	}
	k.reap()
	switch {
	case !k.occupied && k.overdue:
		return clock.Never
	case !k.occupied:
		return min(k.stopAt, k.killAt)
	case killing:
		k.stopping = true
		if k.sweeps++; k.sweeps == 1 {
			k.tree.kill()
			k.report(message{kind: reportKilling})
		}
		return clock.Now().Add(sweepPause(k.sweeps))
	case k.overdue:
		if !k.stopping {
			k.stop()
		}
		return min(k.killAt, k.graceEnds)
	}
	return min(k.stopAt, k.killAt, k.graceEnds)
}

// sweepPause grows, for a process that is stuck in the kernel or belongs to another user.
func sweepPause(sweeps int) time.Duration {
	return min(time.Duration(sweeps)*100*time.Microsecond, 250*time.Millisecond)
}

// reap collects the dead, and reports the command's exit and the tree's end.
func (k *keeper) reap() {
	if !k.occupied {
		return
	}
	childless := false
	// The bound keeps a tree that breeds without end from hiding the deadline.
	for range 4096 {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil)
		if childless = err == syscall.ECHILD; pid <= 0 {
			break
		}
		switch {
		case pid != k.command:
		case status.Stopped():
			k.terminal.resume(pid, status.StopSignal())
		default:
			k.exited(status)
		}
	}
	if childless && k.tree.gone() {
		k.occupied, k.stopping, k.graceEnds, k.sweeps = false, false, clock.Never, 0
		k.tree.forget()
		k.report(message{kind: reportEmpty})
	}
}

func (k *keeper) exited(status syscall.WaitStatus) {
	report := message{kind: reportExited, a: int64(status)}
	if k.stopping {
		report.b = 1
	}
	k.command = 0
	k.terminal.giveBack(k.callers)
	k.terminal = nil
	k.report(report)
}
