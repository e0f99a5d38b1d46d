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

// A signal may be sent to leaderexec alone, to its process group, or to every process of a service.
// This file finds out which, so that the job receives each signal exactly once.

const (
	// broadcastTime is how long a sender gets to signal the other processes, as systemd does after
	// it has signalled the main one. A repeat within that time counts as the same request.
	broadcastTime = 100 * time.Millisecond
	// groupListenerDelay saves short runs the cost of starting a group listener.
	groupListenerDelay = 50 * time.Millisecond
)

// recipients says who else a signal was sent to.
type recipients struct {
	// group is our process group.
	group bool
	// all is every process, which is assumed if the guard received the signal too.
	all bool
}

// handlePendingSignals handles the signals that have arrived, without waiting for more.
func (t *Term) handlePendingSignals() {
	arrived := t.Supervisor.signals.C
	for len(arrived) > 0 {
		sig := <-arrived
		t.handleSignal(sig.(syscall.Signal))
	}
}

// handleSignal finds out who else received the signal, and then passes it to the machine.
// It may block the driver for broadcastTime. The guard and the watchdog keep the deadlines meanwhile.
func (t *Term) handleSignal(sig syscall.Signal) {
	if sig == syscall.SIGPIPE {
		// The reader of our log has gone. SIGPIPE is caught instead of ignored, because the job
		// would inherit an ignored signal.
		return
	}
	s := t.Supervisor
	received := term.Signal{
		Number:      sig,
		Stops:       s.signals.AsksToStop(sig),
		EndsStandby: s.signals.EndsStandby(sig),
	}
	sentTo := recipients{group: s.takeGroupSignal(sig)}

	var others []syscall.Signal
	if t.machine.HasJob() && t.guard != nil {
		isCtrlC := sig == syscall.SIGINT && sentTo.group && s.signals.Placement == signals.CallersGroup
		if received.Stops && !isCtrlC {
			others = t.awaitBroadcast(sig)
			// Ask again, because timeout(1) signals its child first and the group afterwards.
			if s.takeGroupSignal(sig) {
				sentTo.group = true
			}
			sentTo.all = t.guard.Got(sig)
		}
		received.Reach = t.completeDelivery(sig, sentTo)
	}
	t.machine.Signalled(clock.Now(), received)

	for _, other := range others {
		t.handleSignal(other)
	}
}

// awaitBroadcast sleeps for broadcastTime. It returns the signals that arrived meanwhile, except for
// repeats of sig.
func (t *Term) awaitBroadcast(sig syscall.Signal) (others []syscall.Signal) {
	time.Sleep(broadcastTime)
	arrived := t.Supervisor.signals.C
	for range len(arrived) {
		next := (<-arrived).(syscall.Signal)
		if next != sig {
			others = append(others, next)
		}
	}
	return others
}

// completeDelivery forwards a signal that was sent to our process group to the job's own group.
// It tells the guard which processes have received the signal, and returns how far it reached.
func (t *Term) completeDelivery(sig syscall.Signal, sentTo recipients) term.Reach {
	switch {
	case sentTo.all:
		t.guard.Send(protocol.Delivered{Number: sig})
		if !isSystemdMainProcess() {
			// The sender may have selected only leaderexec's own processes, by name.
			return term.ProbablyCommand
		}
	case !sentTo.group:
		return term.OnlyUs
	case t.jobPID == 0:
		// COMMAND may have been forked just after the signal was sent.
		return term.ProbablyCommand
	case t.jobHasOwnGroup():
		t.guard.Send(protocol.Signal{Number: sig, Group: true})
	}
	t.guard.Send(protocol.Delivered{Number: sig, Group: true})
	return term.SurelyCommand
}

func (t *Term) jobHasOwnGroup() bool {
	group, err := syscall.Getpgid(t.jobPID)
	return err == nil && group != syscall.Getpgrp()
}

func isSystemdMainProcess() bool { return os.Getenv("SYSTEMD_EXEC_PID") == strconv.Itoa(os.Getpid()) }

// takeGroupSignal asks the group listener whether sig was sent to our whole process group.
// Without a listener, it guesses.
func (s *Supervisor) takeGroupSignal(sig syscall.Signal) bool {
	if listener := s.groupListener.Load(); listener != nil {
		got, err := listener.Got(sig)
		if err == nil {
			return got
		}
	}
	return s.signals.Placement == signals.CallersGroup && signals.FromTerminal(sig)
}

// ListenToGroup is a background task for [Supervisor.Run]. Until ctx is done, it keeps a helper
// process in our process group, which shows whether a signal was sent to the whole group.
func (s *Supervisor) ListenToGroup(ctx context.Context) {
	// Nobody signals the group of a container's first process or of a systemd unit's main process.
	// Any other group may be signalled, because that is how CI runners cancel a step.
	isService := isSystemdMainProcess() || os.Getpid() == 1
	if isService && s.signals.Placement != signals.CallersGroup {
		return
	}
	if !Sleep(ctx, groupListenerDelay) {
		return
	}
	listener, err := guard.ListenToGroup()
	if err != nil {
		return // takeGroupSignal guesses instead.
	}
	defer listener.Close()
	s.groupListener.Store(listener)
	<-ctx.Done()
}
