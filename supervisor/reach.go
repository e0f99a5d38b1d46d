package supervisor

import (
	"os"
	"strconv"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/signals"
	"leaderexec/supervisor/term"
)

// broadcastTime is how long a sender gets to signal the other processes, as systemd
// does after the main one. The same request within that time is the same stop.
const broadcastTime = 100 * time.Millisecond

// takeSignals handles those that have arrived.
func (t *Term) takeSignals() {
	for len(t.signals) > 0 {
		t.onSignal((<-t.signals).(syscall.Signal))
	}
}

func (t *Term) onSignal(sig syscall.Signal) {
	if sig == syscall.SIGPIPE {
		return // Our log's reader has gone. It is caught, as the job would inherit ignoring it.
	}
	s := t.plan.Signals
	received := term.Signal{Number: sig, Stops: s.AsksToStop(sig), EndsStandby: s.EndsStandby(sig)}
	var later []syscall.Signal
	if t.machine.HasJob() && t.guard != nil {
		received.Reach = t.reachInGroup(sig)
		keystroke := sig == syscall.SIGINT && received.Reach == term.SurelyCommand
		if received.Stops && !keystroke {
			later = t.awaitBroadcast(&received)
		}
	}
	t.machine.Signalled(clock.Now(), received)
	for _, sig := range later {
		t.onSignal(sig)
	}
}

// awaitBroadcast finds out whether a request to stop went to every process. It returns the other
// signals that came meanwhile. Both processes go on keeping the deadlines while it waits.
func (t *Term) awaitBroadcast(request *term.Signal) (others []syscall.Signal) {
	time.Sleep(broadcastTime)
	for range len(t.signals) {
		if sig := (<-t.signals).(syscall.Signal); sig != request.Number {
			others = append(others, sig)
		}
	}
	if request.Reach == term.OnlyUs {
		request.Reach = t.reachInGroup(request.Number) // timeout(1) signals its child, and then the group.
	}
	if t.guard.Got(request.Number) {
		// Unless this is a unit's main process, someone may have picked just our own by name.
		request.Reach = term.ProbablyCommand
		if os.Getenv("SYSTEMD_EXEC_PID") == strconv.Itoa(os.Getpid()) {
			request.Reach = term.SurelyCommand
		}
	}
	return others
}

// reachInGroup says whether sig went to a process group that the command shares with us.
func (t *Term) reachInGroup(sig syscall.Signal) term.Reach {
	if t.plan.Signals.Placement != signals.CallersGroup {
		return term.OnlyUs
	}
	wholeGroup := signals.FromTerminal(sig)
	if listener := t.plan.Group; listener != nil {
		if got, err := listener.Got(sig); err == nil {
			wholeGroup = got
		}
	}
	group, err := syscall.Getpgid(t.jobPID)
	switch {
	case !wholeGroup, err == nil && group != syscall.Getpgrp():
		return term.OnlyUs
	case t.jobPID == 0:
		return term.ProbablyCommand // It may have been forked just after.
	}
	return term.SurelyCommand
}
