// Package keeper is the guard's own process. It starts commands, reaps them, and kills
// their tree by the deadline, whatever becomes of leaderexec.
package keeper

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// guardThreads are made before any job starts, since one that forks up to its limit leaves no room for more.
// The main thread does the guard's work. These are for its socket, its timer and the renewer's fork.
const guardThreads = 4

// A keeper is the guard process.
type keeper struct {
	supervisor *os.File
	// outbox is written once per turn, so that an exit and an empty tree arrive together.
	outbox  bytes.Buffer
	events  *gob.Encoder
	setup   protocol.Setup
	renewer renewer
	callers int // The supervisor's process group.

	stopAt, killAt clock.Instant
	// serial is that of the last Extend.
	serial  uint64
	overdue bool

	// command and hook are the latest of each, until it exits.
	command, hook int
	// pipe is a warm job's, until it is closed.
	pipe     *pipe
	tree     tree.Tree
	occupied bool
	ending
	// reaped is set if a process has been reaped in this turn.
	reaped bool
	// lastOrphan is the status of the last process that has ended since the command.
	lastOrphan syscall.WaitStatus
	terminal   *terminal
	received   *signalLog
	// complained holds the troubles that have been reported, so that each is said once.
	complained map[trouble]bool
	// orphaned is set once the supervisor is gone.
	orphaned bool
	// detached is set once the tree is to keep running without the guard.
	detached bool
}

// An ending is how far a tree has been stopped. It starts anew when the tree is empty.
type ending struct {
	stopping bool
	// graceEnds is the kill time of a stop that was ordered.
	graceEnds clock.Instant
	// sparing is set while some process may not have had the stop signal. All get it at everyoneAt.
	sparing           bool
	everyoneAt        clock.Instant
	probablySignalled []int
	killing           tree.Killing
	leftovers         leftovers
	// refusal is the first signal that the kernel refused.
	refusal error
}

var notEnding = ending{graceEnds: clock.Never, everyoneAt: clock.Never}

// The guard takes over during initialisation, ahead of client-go and the metrics
// library, whose own would double its start-up time and its memory. That also keeps
// it on the main thread: a command's PDEATHSIG fires when the forking thread exits.
// Importing net here would put this init after theirs.
func init() {
	switch strings.Join(os.Args[:min(len(os.Args), 1)], "") {
	case tree.GuardName:
		syscall.Exit(keep(os.Args))
	case tree.ListenerName:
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
	k := &keeper{callers: callers, stopAt: clock.Never, killAt: clock.Never, ending: notEnding, received: newSignalLog(), complained: map[trouble]bool{}}
	var noPipe error
	if len(args) > 3 {
		k.pipe, noPipe = receivePipe(fd)
	}
	tree.Rename(tree.GuardName)
	alarm, err := clock.NewAlarm()
	err = cmp.Or(noPipe, err, syscall.SetNonblock(fd, true), tree.AdoptOrphans())
	k.supervisor, k.events = os.NewFile(uintptr(fd), "supervisor"), gob.NewEncoder(&k.outbox)
	if err != nil {
		k.report(protocol.Event{Kind: protocol.Trouble, Text: "the guard process cannot start: " + err.Error()})
		_, _ = k.outbox.WriteTo(k.supervisor)
		return 125
	}
	k.tree = tree.Tree{Root: os.Getpid(), Children: tree.OpenChildList(os.Getpid()), Callers: callers, Spares: func(pid int) bool { return pid == k.renewer.pid }}
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	// Only the supervisor's orders count. Commands would inherit ignored signals, but not caught ones.
	signal.Notify(k.received.incoming, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	signal.Notify(unheeded, syscall.SIGABRT, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	tree.ReserveThreads(guardThreads)
	return k.serve(k.readOrders(), children, alarm)
}

var unheeded = make(chan os.Signal, 1)

func (k *keeper) readOrders() <-chan protocol.Order {
	orders := make(chan protocol.Order, 16)
	go func() {
		defer close(orders)
		for in := gob.NewDecoder(k.supervisor); ; {
			var batch []protocol.Order
			if in.Decode(&batch) != nil {
				return
			}
			for _, order := range batch {
				orders <- order
			}
		}
	}()
	return orders
}

func (k *keeper) serve(orders <-chan protocol.Order, children <-chan os.Signal, alarm *clock.Alarm) int {
	for orders != nil || k.occupied {
		select {
		case order, open := <-orders:
			k.obey(order)
			if _, dismissed := order.(protocol.Dismiss); dismissed || !open {
				orders, k.killAt, k.orphaned = nil, 0, !open
			}
		case sig := <-k.received.incoming:
			k.received.record(sig)
		case <-children:
		case <-alarm.C:
		}
		if k.detached {
			_, _ = k.outbox.WriteTo(k.supervisor) // Without this event, the supervisor takes the exit for a failure.
			return 0
		}
		next := k.enforce()
		if tree.PollsTree && k.occupied && k.command == 0 && k.hook == 0 {
			next = min(next, clock.Now().Add(20*time.Millisecond))
		}
		alarm.Set(next)
		// A handful of events per command never fill the socket, even if the supervisor is frozen.
		if _, err := k.outbox.WriteTo(k.supervisor); err != nil && !protocol.PeerIsGone(err) {
			return 125 // The supervisor has missed an event, and now takes the tree over.
		}
	}
	if !k.orphaned || k.setup.OnParentDeath.Args == nil {
		return 0
	}
	// The supervisor died, and its tree is gone: nobody need wait for the Lease to expire.
	if err := runReleaser(k.setup.OnParentDeath); err != nil {
		fmt.Fprintf(os.Stderr, "%s: error: cannot release the Lease, which will expire instead: %v\n", tree.GuardName, err)
		return 125
	}
	return 0
}

// releaserTries allows for a TERM to every process, which kills the releaser while it starts.
const releaserTries = 5

func runReleaser(c protocol.Command) error {
	signal.Ignore(syscall.SIGTTOU)
	for range releaserTries {
		pid, err := syscall.ForkExec(tree.Self(), c.Args, &syscall.ProcAttr{Env: c.Env, Files: []uintptr{0, 1, 2}})
		if err != nil {
			break
		}
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(pid, &status, 0, nil); err != nil || !status.Signaled() {
			return err
		}
	}
	// This needs no room for another process.
	return syscall.Exec(tree.Self(), c.Args, c.Env)
}

// report cannot fail, since it writes to memory.
func (k *keeper) report(event protocol.Event) { _ = k.events.Encode(event) }
