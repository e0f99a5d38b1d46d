package guard

import (
	"encoding/gob"
	"syscall"

	"leaderexec/internal/clock"
	"leaderexec/signals"
	"leaderexec/supervisor/guard/protocol"
)

// writeOrders sends the queued orders until the guard is dead. It is the only goroutine that a
// frozen guard can block.
func (g *Guard) writeOrders() {
	encoder := gob.NewEncoder(g.socket)
	for {
		select {
		case <-g.dead:
			return
		case <-g.wakeWriter:
		}
		orders := g.takeOutbox()
		if len(orders) == 0 {
			continue
		}
		err := encoder.Encode(orders)
		if err != nil && !protocol.PeerIsGone(err) {
			// The guard has missed an order, and can no longer be trusted. Once it is dead, wait
			// kills its tree.
			g.reportFailure("cannot reach the guard process: " + err.Error())
			g.killGuard()
			return
		}
	}
}

func (g *Guard) takeOutbox() []protocol.Order {
	g.mu.Lock()
	defer g.mu.Unlock()
	orders := g.outbox
	g.outbox = nil
	return orders
}

func (g *Guard) reportFailure(text string) {
	g.events <- protocol.Event{Kind: protocol.Failure, Text: text}
}

// readEvents handles the guard's events until the socket ends, and passes most of them on.
func (g *Guard) readEvents() {
	decoder := gob.NewDecoder(g.socket)
	// guardReportedKilling is set once the guard has sent Killing for the current tree.
	guardReportedKilling := false
	for {
		var event protocol.Event
		if err := decoder.Decode(&event); err != nil {
			return
		}
		if handled := g.handleAnswer(event.Kind); handled {
			continue
		}
		switch event.Kind { //nolint:exhaustive // The others are only passed on.
		case protocol.Started:
			g.update(func() {
				g.commands = append(g.commands, event.PID)
				g.starting = false
			})
		case protocol.Refused:
			g.startRefused()
		case protocol.Exited:
			if g.killedAtDeadline(event) {
				event.Asked = true
			}
		case protocol.Killing:
			guardReportedKilling = true
		case protocol.Empty, protocol.Detached:
			g.treeEnded(guardReportedKilling)
			guardReportedKilling = false
		}
		g.events <- event
	}
}

// handleAnswer handles the events that are not passed on, and reports whether kind is one of them.
func (g *Guard) handleAnswer(kind protocol.EventKind) (handled bool) {
	switch kind {
	case protocol.Pong:
		// This does not use update: waking the watchdog would only make it send another Ping.
		g.mu.Lock()
		g.pingedAt = 0
		g.mu.Unlock()
	case protocol.SignalArrived, protocol.NoSignal:
		select {
		case g.signalAnswers <- kind == protocol.SignalArrived:
		default: // Nobody has collected the previous answer.
		}
	case protocol.PipeClosed:
		_ = g.pipe.Close()
	default:
		return false
	}
	return true
}

// killedAtDeadline reports whether a command died of SIGKILL after its kill time. The watchdog may
// have killed it before the guard had read the order to stop, and the guard then does not set Asked.
func (g *Guard) killedAtDeadline(exit protocol.Event) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	diedOfKill := exit.Signalled && exit.Status == signals.ExitStatus(syscall.SIGKILL)
	return diedOfKill && clock.Now() >= g.killTime()
}

// startRefused handles a command that was not started. If the tree has no other processes, no
// Empty will follow, so the tree ends here.
func (g *Guard) startRefused() {
	var empty bool
	g.update(func() {
		g.starting = false
		empty = !g.occupied()
	})
	if empty {
		g.treeEnded(false)
	}
}

// treeEnded resets the watchdog for the next command. The watchdog cannot do that itself, because
// the next command may have been ordered before it wakes.
func (g *Guard) treeEnded(guardReportedKilling bool) {
	g.update(func() {
		g.commands = nil
		g.graceEnds = clock.Never
		g.sweeps = 0
	})
	// If the watchdog killed the tree first, the guard found nothing to kill and did not report it.
	killed := g.takeKilledByWatchdog()
	if killed != "" && !guardReportedKilling {
		g.events <- protocol.Event{Kind: protocol.Killing, Text: killed}
	}
}
