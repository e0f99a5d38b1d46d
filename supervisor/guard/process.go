package guard

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/internal/threads"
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
	renewer renewer
	callers int // The supervisor's process group.

	stopSignal     syscall.Signal
	stopAt, killAt clock.Instant
	// graceEnds is the kill time of a stop that was ordered. It lasts until the tree is empty.
	graceEnds clock.Instant
	overdue   bool

	// command and hook are the latest of each, until it exits.
	command, hook int
	// pipe is set until a warm job has had its answer.
	pipe     *pipe
	tree     tree
	occupied bool
	stopping bool
	// sparing is set while some process may not have had the stop signal. All get it at everyoneAt.
	sparing    bool
	everyoneAt clock.Instant
	// reaped is set if a process has been reaped in this turn.
	reaped    bool
	killing   killing
	leftovers leftovers
	received  *signalLog
	// refusal is the first signal that the kernel refused for this tree.
	refusal error
	// lastOrphan is the status of the last process that has ended since the command.
	lastOrphan syscall.WaitStatus
	terminal   *terminal
	// told holds the troubles that have been reported, so that each is said once.
	told map[trouble]bool
	// orphaned is set once the supervisor is gone.
	orphaned bool
}

// The guard takes over during initialisation, ahead of client-go and the metrics
// library, whose own would double its start-up time and its memory. That also keeps
// it on the main thread: a command's PDEATHSIG fires when the forking thread exits.
// Importing net here would put this init after theirs.
func init() {
	if len(os.Args) > 0 && os.Args[0] == ProcessName {
		syscall.Exit(keep(os.Args))
	}
	if len(os.Args) > 0 && os.Args[0] == ListenerName {
		syscall.Exit(listen())
	}
}

// keep is the guard process. It returns an exit status.
func keep(args []string) int {
	if len(args) < 3 {
		return 125
	}
	fd, _ := strconv.Atoi(args[1])
	callers, _ := strconv.Atoi(args[2])
	syscall.CloseOnExec(fd)
	var warm *pipe
	var noPipe error
	if len(args) > 3 {
		warm, noPipe = receivePipe(fd)
	}
	alarm, err := clock.NewAlarm()
	if err = cmp.Or(noPipe, err, syscall.SetNonblock(fd, true), becomeGuard()); err != nil {
		_, _ = syscall.Write(fd, message{kind: reportTrouble, text: "the guard process cannot start: " + err.Error()}.appendTo(nil))
		return 125
	}
	k := &keeper{
		supervisor: os.NewFile(uintptr(fd), "supervisor"), callers: callers, stopSignal: syscall.SIGTERM, pipe: warm,
		stopAt: clock.Never, killAt: clock.Never, graceEnds: clock.Never, everyoneAt: clock.Never, received: newSignalLog(),
		tree: tree{root: os.Getpid(), children: openChildList(os.Getpid()), callers: callers}, told: map[trouble]bool{},
	}
	k.tree.spares = func(pid int) bool { return pid == k.renewer.pid }
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	// Only the supervisor's orders count. Commands would inherit ignored signals, but not caught ones.
	signal.Notify(k.received.incoming, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	signal.Notify(unheeded, syscall.SIGABRT, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	threads.Reserve(guardThreads)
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
				orders, k.killAt, k.orphaned = nil, 0, !open
			}
		case sig := <-k.received.incoming:
			k.received.record(sig)
		case <-children:
		case <-alarm.C:
		}
		next := k.enforce()
		if pollsTree && k.occupied && k.command == 0 && k.hook == 0 {
			next = min(next, clock.Now().Add(20*time.Millisecond))
		}
		alarm.Set(next)
		if len(k.outbox) > 0 {
			// A handful of reports per command never fill the socket, even if the supervisor is frozen.
			if _, err := k.supervisor.Write(k.outbox); err != nil && !peerIsGone(err) {
				return 125 // The supervisor has missed a report, and now takes the tree over.
			}
			k.outbox = k.outbox[:0]
		}
	}
	if k.will.args == nil {
		return 0
	}
	// The supervisor died, and its tree is gone: nobody need wait for the Lease to expire.
	if err := k.runWill(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: error: cannot release the Lease, which will expire instead: %v\n", ProcessName, err)
		return 125
	}
	return 0
}

// willTries allows for a TERM to every process, which kills the releaser while it starts.
const willTries = 5

func (k *keeper) runWill() error {
	signal.Ignore(syscall.SIGTTOU)
	attr := &syscall.ProcAttr{Env: k.will.env, Files: []uintptr{0, 1, 2}}
	for range willTries {
		pid, err := syscall.ForkExec(Self(), k.will.args, attr)
		if err != nil {
			break
		}
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(pid, &status, 0, nil); err != nil || !status.Signaled() {
			return err
		}
	}
	// This needs no room for another process.
	return syscall.Exec(Self(), k.will.args, k.will.env)
}

func (k *keeper) report(m message) { k.outbox = m.appendTo(k.outbox) }

func (k *keeper) obey(order message) {
	switch order.kind {
	case orderIgnore:
		signal.Ignore(syscall.Signal(order.a))
	case orderWill:
		k.will = order
	case orderRenewer:
		k.renewer.command = order
	case orderShare:
		fd, err := syscall.Open(order.text, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err != nil || syscall.Flock(fd, syscall.LOCK_SH) != nil {
			_ = syscall.Unlink(order.text) // Without our lock it must prove nothing.
		}
	case orderAnswer:
		k.report(message{kind: reportAnswer})
	case orderDismiss:
		k.will, k.renewer.command = message{}, message{}
	case orderStopSig:
		k.stopSignal = syscall.Signal(order.a)
		if !signal.Ignored(k.stopSignal) {
			signal.Notify(k.received.incoming, k.stopSignal)
		}
	case orderExtend:
		// A deadline that has passed stays passed, however late the news of a renewal.
		if k.checkDeadline(); k.overdue {
			k.killAt = min(k.killAt, clock.Instant(order.b))
		} else {
			k.stopAt, k.killAt = clock.Instant(order.a), clock.Instant(order.b)
		}
	case orderRun:
		k.run(order)
	case orderTell:
		k.answer(order.text)
	case orderSignal:
		k.forward(syscall.Signal(order.a))
	case orderAskToStop:
		k.askToStop(syscall.Signal(order.a), order.b == 1)
	case orderGot:
		k.report(message{kind: reportGot, a: flag(k.received.take(syscall.Signal(order.a)))})
	case orderSurvey:
		k.reap()
		k.report(message{kind: reportSurveyed, a: int64(k.leftovers.survey(&k.tree))})
	case orderStop:
		if k.reap(); k.occupied {
			k.graceEnds = min(k.graceEnds, clock.Instant(order.a))
			k.stop(clock.Instant(order.b))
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
		k.report(message{kind: reportRefused, b: order.a})
		return
	}
	pid, err := k.start(order.text, order.args, order.env, Streams(order.a), signals.Placement(order.b))
	if err != 0 {
		k.report(message{kind: reportRefused, a: int64(err), b: order.a})
		return
	}
	if k.occupied = true; Streams(order.a) == HookStreams {
		k.hook = pid
	} else {
		k.command = pid
	}
	k.tree.started(pid)
	k.report(message{kind: reportStarted, a: int64(pid), b: order.a})
}
