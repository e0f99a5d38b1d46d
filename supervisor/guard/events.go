package guard

import (
	"encoding/gob"
	"syscall"

	"leaderexec/internal/clock"
	"leaderexec/signals"
	"leaderexec/supervisor/guard/protocol"
)

// read passes on the guard's events, but for the answers that others are waiting for.
func (g *Guard) read() {
	for in, killingReported := gob.NewDecoder(g.socket), false; ; {
		var event protocol.Event
		if in.Decode(&event) != nil {
			return
		}
		switch event.Kind { //nolint:exhaustive // The others are only passed on.
		case protocol.Pong:
			g.mu.Lock() // Do not wake the watchdog, which would only send another ping.
			g.askedAt = 0
			g.mu.Unlock()
			continue
		case protocol.SignalArrived, protocol.NoSignal:
			select {
			case g.got <- event.Kind == protocol.SignalArrived:
			default:
			}
			continue
		case protocol.PipeClosed:
			_ = g.pipe.Close()
			continue
		case protocol.Started:
			g.change(func() { g.commands, g.forking = append(g.commands, event.PID), false })
		case protocol.Refused:
			g.change(func() { g.forking = false })
		case protocol.Exited:
			// The watchdog may have killed it before the guard had read the order.
			g.mu.Lock()
			event.Asked = event.Asked || event.Signalled && event.Status == signals.ExitStatus(syscall.SIGKILL) && clock.Now() >= min(g.killAt, g.graceEnds)
			g.mu.Unlock()
		case protocol.Killing:
			killingReported = true
		case protocol.Empty, protocol.Detached:
			g.change(func() { g.commands, g.graceEnds = nil, clock.Never })
			// If the watchdog came first, the guard has found nothing to kill.
			if victims := g.takeVictims(); victims != "" && !killingReported {
				g.events <- protocol.Event{Kind: protocol.Killing, Text: victims}
			}
			killingReported = false
		}
		g.events <- event
	}
}
