package simulation

import (
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
	"leaderexec/supervisor/term"
)

// A driver drives the real rules of one term, as the supervisor does.
type driver struct {
	*process
	rules *term.Machine
	guard *guard
	last  election.Status
	// acquired is the Lease as it was when the term began.
	acquired lease.Record
	// asked is the last request to yield that has been acted on.
	asked yield.Request

	// job says how COMMAND behaves, when it starts.
	job func() behaviour
	// readyAfter is how long the job takes to pass its checks, if it has any.
	readyAfter time.Duration
	// ended hears how a term that began has ended.
	ended func(lease.Outcome)
}

func newDriver(p *process) *driver {
	t := &driver{process: p, job: func() behaviour { return behaviour{} }, ended: func(lease.Outcome) {}}
	config := term.Config{
		Grace: oneOf(p.world, 0, p.timing.Retry, p.timing.Lease), KillAfter: oneOf(p.world, p.timing.Retry, supervisor.Forever),
		Linger: func(term.Exit) time.Duration { return p.timing.Retry },
	}
	if p.chance(0.3) {
		config.Before, config.After = p.random.IntN(2), 1
	}
	config.Warm, config.YieldGrace = p.warm, config.Grace
	if p.stormy() && p.chance(0.3) {
		config.StoppingHook, config.StopDelay = p.chance(0.5), oneOf(p.world, 0, p.timing.Retry)
	}
	t.rules, t.guard = term.New(config), newGuard(t)
	return t
}

func (t *driver) over() bool { return t.rules.State() == term.Over }

// drive reports whether the election has been told something, and when to be called again.
func (t *driver) drive(now lease.Now, status election.Status) (again bool, wakeAt clock.Instant) {
	if status.Phase != t.last.Phase || status.KillAt != t.last.KillAt || status.RideOut.PeerSerial != t.last.RideOut.PeerSerial {
		t.rules.LeaseChanged(status.Phase, status.StopAt, status.KillAt, status.RideOut.PeerSerial)
	}
	if t.last.Held.Token == 0 && status.Held.Token != 0 {
		t.acquired = t.election.View(status.Held.Slot).Record
	}
	t.last = status
	if request, _ := t.features.Yields.Request(); request != t.asked && request.Reason != "" && t.rules.Began() {
		t.asked = request
		t.rules.Yield(now.Mono, lease.Outcome{Reason: request.Reason, Result: lease.Interrupted, Exit: lease.ExitInterrupted})
	}
	actions, wakeAt := t.rules.Actions(now.Mono)
	for _, action := range actions {
		switch action.Kind {
		case term.SetDeadlines:
			if t.guard.extend(action.StopAt, action.KillAt); action.Counted != t.guard.serial {
				t.guard.serial = action.Counted
				t.guard.report(func(lease.Now) { t.election.Enforced(action.Counted) })
			}
		case term.StartJob, term.Activate:
			t.startOrTell(action.Kind == term.Activate)
		case term.StartHook:
			t.guard.runHook(behaviour{runs: 1 + t.upTo(map[bool]time.Duration{false: t.timing.Retry / 2, true: t.timing.Retry * 9 / 8}[t.warm && t.stormy()]), drains: t.upTo(t.timing.Lease)})
		case term.StartStoppingHook:
			t.after(t.upTo(t.timing.Retry), func() { t.deliver(func(now lease.Now) { t.rules.StoppingHookEnded(now.Mono) }) })
		case term.Forward, term.AskToStop:
			t.guard.askToStop(t.guard.command)
		case term.StopTree:
			t.guard.stop(action.Grace)
		case term.RunAfter:
			t.election.Conclude(t.rules.Ending()) // Written ahead of the release, as for --on-stopped.
			fallthrough
		case term.RunBefore:
			t.rules.RunHook(now.Mono, t.timing.Retry)
		case term.EndHook:
			if action.Hook.TimedOut && t.warm {
				t.rules.End(lease.Outcome{Reason: lease.HookFailed, Result: lease.Interrupted, Exit: lease.ExitInterrupted})
			}
			t.rules.StepEnded()
		case term.Release:
			if ending := t.rules.Ending(); ending.Reason != "" {
				t.ended(ending)
			}
			t.election.Conclude(t.rules.Ending())
			t.election.Leave(now)
		default:
			continue
		}
		again = again || action.Kind >= term.RunBefore
	}
	return again, wakeAt
}

func (t *driver) startOrTell(tell bool) {
	switch {
	case tell:
		t.guard.tell(t.job())
	case t.warm:
		t.guard.run(t.loading())
		return
	default:
		t.guard.run(t.job())
	}
	if t.features.Deadline != nil && t.features.Deadline.Timeout() > 0 {
		t.check(t.now)
	} else if t.features.Revision != nil {
		t.after(t.timing.Lease, func() { t.deliver(t.prove) })
	}
}

// check models the watchers of package health, for a job that began to work at the given time.
func (t *driver) check(began time.Duration) {
	t.after(t.timing.Retry/4, func() {
		t.deliver(func(lease.Now) {
			worked := t.now - began
			passing := worked >= t.readyAfter
			if !t.leading() {
				return
			}
			t.features.Deadline.RecordChecks(passing, worked)
			switch {
			case t.features.Deadline.ShouldStop(worked):
				t.rules.End(lease.Outcome{Reason: lease.Unhealthy, Result: lease.Interrupted, Exit: lease.ExitInterrupted, Faulty: true})
			case !passing:
				t.check(began)
			case t.features.Revision != nil:
				t.after(t.timing.Lease, func() { t.deliver(t.prove) })
			}
		})
	})
}

func (t *driver) prove(lease.Now) {
	if t.leading() {
		t.features.Revision.Prove()
	}
}

// terminate is SIGTERM.
func (p *process) terminate() {
	if p.term == nil {
		p.crash(false)
		return
	}
	p.deliver(func(now lease.Now) {
		p.term.rules.Signalled(now.Mono, term.Signal{Number: syscall.SIGTERM, Stops: true, EndsStandby: true})
	})
}

func (p *process) leading() bool {
	return !p.dead && p.term != nil && p.term.rules.State() == term.Running && p.term.guard.command != nil
}
