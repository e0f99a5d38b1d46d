package keeper

import (
	"os/signal"
	"syscall"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
)

func (k *keeper) obey(order protocol.Order) {
	switch o := order.(type) {
	case protocol.Setup:
		k.setUp(o)
	case protocol.Extend:
		k.checkDeadline()
		if k.overdue { // A renewal that is reported after the deadline must not revive the term.
			k.killAt = min(k.killAt, o.KillAt)
		} else {
			k.stopAt, k.killAt = o.StopAt, o.KillAt
		}
		if o.Serial != k.serial {
			k.serial = o.Serial
			k.report(protocol.Event{Kind: protocol.Extended, Serial: o.Serial})
		}
	case protocol.Run:
		if o.Command.Path != "" {
			k.run(o.Command)
		}
	case protocol.Activate:
		k.activate(o.Line)
	case protocol.Signal:
		k.forward(o)
	case protocol.Delivered:
		k.noteDelivery(o)
	case protocol.Stop:
		k.reap()
		if k.occupied {
			k.graceEnds = min(k.graceEnds, o.KillAt)
			k.stop(o.EveryoneAt)
		}
	case protocol.AskSignal:
		answer := protocol.NoSignal
		if clock.Now().Sub(k.received.take(o.Number)) < sameSignalWithin {
			answer = protocol.SignalArrived
		}
		k.report(protocol.Event{Kind: answer})
	case protocol.Survey:
		k.reap()
		unfinished, busy := k.leftovers.survey(&k.tree)
		k.report(protocol.Event{Kind: protocol.Surveyed, Unfinished: unfinished, Busy: busy})
	case protocol.StopStraySleeps:
		if k.occupied {
			k.leftovers.startStoppingSleeps()
		}
	case protocol.Detach:
		k.detach()
	case protocol.Ping:
		k.report(protocol.Event{Kind: protocol.Pong})
	case protocol.Dismiss:
		k.renewer.command = protocol.Command{}
	}
}

// detach gives up the tree, unless that has ended or is being stopped. The guard then exits, and the kernel finds the processes another parent.
func (k *keeper) detach() {
	k.reap()
	k.checkDeadline()
	if k.occupied && k.command == 0 && k.hook == 0 && !k.stopping && !k.overdue {
		k.detached = true
		k.report(protocol.Event{Kind: protocol.Detached})
	}
}

func (k *keeper) setUp(setup protocol.Setup) {
	k.setup, k.renewer.command = setup, setup.Renewer
	signal.Notify(k.received.incoming, setup.StopSignal)
	for _, sig := range setup.Ignored {
		signal.Ignore(sig)
	}
	if setup.SharedLock != "" {
		fd, err := syscall.Open(setup.SharedLock, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err != nil || syscall.Flock(fd, syscall.LOCK_SH) != nil {
			_ = syscall.Unlink(setup.SharedLock) // Unless the guard has locked the file, a successor could take it as proof that the job is dead.
		}
	}
}

func (k *keeper) checkDeadline() {
	if !k.overdue && clock.Now() >= min(k.stopAt, k.killAt) {
		k.overdue = true
		k.report(protocol.Event{Kind: protocol.Overdue})
	}
}

func (k *keeper) run(c protocol.Command) {
	var pid int
	var errno syscall.Errno
	k.checkDeadline()
	if !k.overdue {
		pid, errno = k.start(c)
	}
	if pid == 0 {
		k.report(protocol.Event{Kind: protocol.Refused, Hook: c.Hook, Errno: errno})
		return
	}
	k.occupied, k.tree.Commands = true, append(k.tree.Commands, pid)
	if c.Hook {
		k.hook = pid
	} else {
		k.command = pid
	}
	k.report(protocol.Event{Kind: protocol.Started, Hook: c.Hook, PID: pid})
}
