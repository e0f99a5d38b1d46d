package guard

import (
	"os"
	"sync"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// A Guard is the handle on a guard process. Its methods queue orders, so none of them waits for a
// frozen guard, except that Got waits for up to a second.
type Guard struct {
	process tree.Process
	socket  *os.File
	// pipe is leaderexec's writing end of a warm job's pipe, or nil.
	pipe *os.File

	events chan protocol.Event
	// signalAnswers carries the answers to AskSignal.
	signalAnswers chan bool
	// dead closes when the guard has been reaped and its tree is gone.
	dead chan struct{}
	// wakeWriter and wakeWatchdog each hold at most one pending wake-up.
	wakeWriter, wakeWatchdog chan struct{}

	// mu protects the fields below it, up to sweepMu.
	mu sync.Mutex
	// outbox holds the orders that have not been written yet.
	outbox []protocol.Order
	// killAt is the Lease's kill deadline, and graceEnds the kill time of a stop. The watchdog
	// kills at the earlier of the two.
	killAt, graceEnds clock.Instant
	// sweeps counts the watchdog's passes over the current tree. It is 0 until the kill time.
	sweeps int
	// pingedAt is when an unanswered Ping was sent, or 0.
	pingedAt clock.Instant
	// commands are the processes that the guard has started since its tree was last empty.
	commands []int
	// starting is set from an order to run until its answer. Meanwhile, commands may be incomplete.
	starting bool
	// reaped is set once the guard's exit has been collected. Its PID may then be reused.
	reaped bool

	// sweepMu is held while the watchdog decides to kill, and kills. Reporting an empty tree waits
	// for it, so that killedByWatchdog is complete by then. Lock it before mu.
	sweepMu sync.Mutex
	// killedByWatchdog names the first processes that the watchdog has killed in the current tree.
	killedByWatchdog string
}

// Events returns the guard's events, in order. The last one is Died.
func (g *Guard) Events() <-chan protocol.Event { return g.events }

// Run starts a command.
func (g *Guard) Run(c protocol.Command) {
	g.update(func() { g.starting = true })
	g.Send(protocol.Run{Command: c})
}

// Extend sets when the tree gets the stop signal, and when it is killed.
func (g *Guard) Extend(order protocol.Extend) {
	g.Send(order)
	g.update(func() { g.killAt = order.KillAt })
}

// Stop sends the stop signal, to the command first. It kills the tree after grace, or at the kill
// deadline if that is sooner.
func (g *Guard) Stop(grace time.Duration) {
	now := clock.Now()
	graceEnds := now.Add(grace)
	g.Send(protocol.Stop{EveryoneAt: protocol.LastQuarter(now, graceEnds), KillAt: graceEnds})
	g.update(func() {
		if g.occupied() {
			g.graceEnds = min(g.graceEnds, graceEnds)
		}
	})
}

// Dismiss makes the guard kill whatever is still running, and exit. The returned channel closes
// when it has.
func (g *Guard) Dismiss() <-chan struct{} {
	g.Send(protocol.Dismiss{})
	g.update(func() { g.killAt = 0 })
	return g.dead
}

// Send queues an order. For Run, Extend, Stop and Dismiss, use the methods of those names, which
// inform the watchdog too.
func (g *Guard) Send(order protocol.Order) {
	g.mu.Lock()
	g.outbox = append(g.outbox, order)
	g.mu.Unlock()
	wake(g.wakeWriter)
}

// answerTimeout limits the wait for an answer from a helper process, which may be frozen.
const answerTimeout = time.Second

// Got asks the guard whether it has just received sig. It returns false if there is no answer.
func (g *Guard) Got(sig syscall.Signal) bool {
	for range len(g.signalAnswers) {
		<-g.signalAnswers // Discard the late answer to an earlier question.
	}
	g.Send(protocol.AskSignal{Number: sig})
	select {
	case got := <-g.signalAnswers:
		return got
	case <-g.dead:
		return false
	case <-time.After(answerTimeout):
		return false
	}
}

// occupied reports whether the tree may have processes. The caller must hold mu.
func (g *Guard) occupied() bool { return g.starting || len(g.commands) > 0 }

// update calls change with mu held, and then wakes the watchdog to look at the result.
func (g *Guard) update(change func()) {
	g.mu.Lock()
	change()
	g.mu.Unlock()
	wake(g.wakeWatchdog)
}

// wake leaves a wake-up in c, unless one is already pending.
func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
