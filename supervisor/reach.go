package supervisor

import (
	"context"
	"os"
	"strconv"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/signals"
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/term"
)

// broadcastTime is how long a sender gets to signal the other processes, as systemd
// does after the main one. The same request within that time is the same stop.
const broadcastTime = 100 * time.Millisecond

// takeSignals handles those that have arrived.
func (t *Term) takeSignals() {
	for len(t.Plan.Signals.C) > 0 {
		t.onSignal((<-t.Plan.Signals.C).(syscall.Signal))
	}
}

// onSignal first finds out who else the signal was sent to. The guard and the watchdog keep the deadlines meanwhile.
func (t *Term) onSignal(sig syscall.Signal) {
	if sig == syscall.SIGPIPE {
		return // Our log's reader has gone. It is caught, as the job would inherit ignoring it.
	}
	s := t.Plan.Signals
	received := term.Signal{Number: sig, Stops: s.AsksToStop(sig), EndsStandby: s.EndsStandby(sig)}
	toGroup, toAll := t.Plan.sentToGroup(sig), false
	var later []syscall.Signal
	if t.machine.HasJob() && t.guard != nil {
		keystroke := sig == syscall.SIGINT && toGroup && s.Placement == signals.CallersGroup
		if received.Stops && !keystroke {
			time.Sleep(broadcastTime)
			for range len(s.C) {
				later = append(later, (<-s.C).(syscall.Signal))
			}
			// timeout(1) signals its child, and then the group.
			toGroup, toAll = t.Plan.sentToGroup(sig) || toGroup, t.guard.Got(sig)
		}
		received.Reach = t.completeDelivery(sig, toGroup, toAll)
	}
	t.machine.Signalled(clock.Now(), received)
	for _, other := range later {
		if other != sig {
			t.onSignal(other)
		}
	}
}

// completeDelivery passes a signal for our group on to the job's own, tells the guard who has had it, and returns its Reach.
func (t *Term) completeDelivery(sig syscall.Signal, toGroup, toAll bool) term.Reach {
	switch {
	case toAll:
		t.guard.Send(protocol.Delivered{Number: sig})
		// Unless this is a unit's main process, someone may have picked just our own by name.
		if !isUnitsMain() {
			return term.ProbablyCommand
		}
	case !toGroup:
		return term.OnlyUs
	case t.jobPID == 0:
		return term.ProbablyCommand // It may have been forked just after.
	default:
		if group, err := syscall.Getpgid(t.jobPID); err == nil && group != syscall.Getpgrp() {
			t.guard.Send(protocol.Signal{Number: sig, Group: true})
		}
	}
	t.guard.Send(protocol.Delivered{Number: sig, Group: true})
	return term.SurelyCommand
}

func isUnitsMain() bool { return os.Getenv("SYSTEMD_EXEC_PID") == strconv.Itoa(os.Getpid()) }

// sentToGroup reports whether sig went to our whole process group. Without a listener, it guesses.
func (p *Plan) sentToGroup(sig syscall.Signal) bool {
	if listener := p.group.Load(); listener != nil {
		if got, err := listener.Got(sig); err == nil {
			return got
		}
	}
	return p.Signals.Placement == signals.CallersGroup && signals.FromTerminal(sig)
}

// listenAfter spares short runs the listener's start.
const listenAfter = 50 * time.Millisecond

// ListenToGroup keeps a listener until the context ends. A container's first process and a unit's need none: nobody
// signals their group. Any other group's leader does, since CI runners cancel a step by its group.
func (p *Plan) ListenToGroup(ctx context.Context) {
	needed := p.Signals.Placement == signals.CallersGroup || !isUnitsMain() && os.Getpid() != 1
	select {
	case <-time.After(listenAfter):
	case <-ctx.Done():
	}
	if needed && ctx.Err() == nil {
		if listener, err := guard.ListenToGroup(); err == nil {
			p.group.Store(listener)
			defer listener.Close()
		}
	}
	<-ctx.Done()
}
