package keeper

import (
	"os/signal"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
)

func (k *keeper) handleOrder(order protocol.Order) {
	switch order := order.(type) {
	case protocol.Setup:
		k.setUp(order)
	case protocol.Extend:
		k.extend(order)
	case protocol.Run:
		k.run(order.Command)
	case protocol.Activate:
		k.activate(order.Line)
	case protocol.Signal:
		k.forward(order)
	case protocol.Delivered:
		k.recordDelivery(order)
	case protocol.Stop:
		k.stop(order)
	case protocol.AskSignal:
		k.answerAskSignal(order.Number)
	case protocol.Survey:
		k.answerSurvey()
	case protocol.StopStraySleeps:
		if k.occupied {
			k.leftovers.startStoppingSleeps()
		}
	case protocol.Detach:
		k.detach()
	case protocol.Ping:
		k.report(protocol.Event{Kind: protocol.Pong})
	case protocol.Dismiss:
		k.dismiss()
	}
}

func (k *keeper) setUp(setup protocol.Setup) {
	k.setup = setup
	k.renewer.command = setup.Renewer
	signal.Notify(k.received.incoming, setup.StopSignal)
	for _, sig := range setup.Ignored {
		signal.Ignore(sig) // Commands inherit this.
	}
	if setup.SharedLock != "" {
		holdSharedLock(setup.SharedLock)
	}
}

// holdSharedLock locks a file until the guard exits. A successor that finds the file unlocked takes
// that as proof that the job is dead, so a file that cannot be locked is removed.
func holdSharedLock(path string) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err == nil {
		err = syscall.Flock(fd, syscall.LOCK_SH)
	}
	if err != nil {
		_ = syscall.Unlink(path)
	}
}

// extend replaces the deadlines.
func (k *keeper) extend(order protocol.Extend) {
	k.updateOverdue()
	if k.overdue {
		// A renewal that is reported after the deadline must not revive the term.
		k.killAt = min(k.killAt, order.KillAt)
	} else {
		k.stopAt = order.StopAt
		k.killAt = order.KillAt
	}
	if order.Serial != k.serial {
		k.serial = order.Serial
		k.report(protocol.Event{Kind: protocol.Extended, Serial: order.Serial})
	}
}

// run starts the job's command or a hook, unless a deadline has passed.
func (k *keeper) run(c protocol.Command) {
	if c.Path == "" {
		return // The supervisor sends an empty command to warm up gob.
	}
	k.updateOverdue()
	if k.overdue {
		k.report(protocol.Event{Kind: protocol.Refused, Hook: c.Hook})
		return
	}
	pid, err := k.start(c)
	if err != nil {
		k.report(protocol.Event{Kind: protocol.Refused, Hook: c.Hook, Errno: errnoOf(err)})
		return
	}
	k.occupied = true
	k.tree.Commands = append(k.tree.Commands, pid)
	if c.Hook {
		k.hookPID = pid
	} else {
		k.commandPID = pid
	}
	k.report(protocol.Event{Kind: protocol.Started, Hook: c.Hook, PID: pid})
}

// sameSignalWithin is how recently a signal must have reached the guard to count as the one that
// the supervisor asks about.
const sameSignalWithin = time.Second

func (k *keeper) answerAskSignal(sig syscall.Signal) {
	now := clock.Now()
	arrivedAt := k.received.take(sig)
	answer := protocol.NoSignal
	if now.Sub(arrivedAt) < sameSignalWithin {
		answer = protocol.SignalArrived
	}
	k.report(protocol.Event{Kind: answer})
}

func (k *keeper) answerSurvey() {
	k.reap()
	unfinished, busy := k.leftovers.survey(&k.tree)
	k.report(protocol.Event{Kind: protocol.Surveyed, Unfinished: unfinished, Busy: busy})
}

// detach gives up the leftovers, unless they have ended or are being stopped. The guard then exits,
// and the kernel gives them another parent.
func (k *keeper) detach() {
	k.reap()
	k.updateOverdue()
	onlyLeftovers := k.occupied && !k.commandOrHookRuns()
	if onlyLeftovers && !k.stopping && !k.overdue {
		k.detached = true
		k.report(protocol.Event{Kind: protocol.Detached})
	}
}

// dismiss makes the guard kill the tree and exit. The supervisor has finished with the Lease, so no
// renewer may start from here on.
func (k *keeper) dismiss() {
	k.dismissed = true
	k.renewer.command = protocol.Command{}
	k.killImmediately()
}
