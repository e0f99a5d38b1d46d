package simulation

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/edit"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
	"leaderexec/supervisor/term"
)

// A behaviour is what a command does. The zero one runs forever, and ends at once when asked.
type behaviour struct {
	runs   time.Duration
	status int
	// drains is how long it takes to obey a signal.
	drains time.Duration
	// leaves is how long a daemon of its goes on after it, deaf to the stop signal.
	leaves time.Duration
	// unkillable makes that daemon proof against SIGKILL too.
	unkillable bool
	// exited is called if it ends by itself.
	started, exited func()
}

// A guard follows the real one: it kills on time whatever state the supervisor is in.
type guard struct {
	*driver
	stopAt, killAt clock.Instant
	serial         uint64
	// checkAt is when it next looks at the deadlines.
	checkAt                    clock.Instant
	overdue, stopping, working bool

	command, hook, daemon *behaviour
	// reports wait here while the supervisor is frozen, and so keep their order.
	reports []func(lease.Now)
	// whenEmpty is set once the supervisor is dead.
	whenEmpty func()
	renewers  []*process
}

func newGuard(t *driver) *guard {
	return &guard{driver: t, stopAt: clock.Never, killAt: clock.Never, checkAt: clock.Never}
}

func (g *guard) report(event func(lease.Now)) {
	g.reports = append(g.reports, event)
	g.after(time.Microsecond, func() {
		g.deliver(func(now lease.Now) {
			next := g.reports[0]
			g.reports = g.reports[1:]
			next(now)
		})
	})
}

func (g *guard) occupied() bool { return g.command != nil || g.hook != nil || g.daemon != nil }

func (g *guard) extend(stopAt, killAt clock.Instant) {
	if g.enforce(); g.overdue {
		g.killAt = min(g.killAt, killAt)
	} else {
		g.stopAt, g.killAt = stopAt, killAt
	}
	g.enforce()
}

func (g *guard) enforce() {
	now := g.mono()
	if !g.overdue && now >= min(g.stopAt, g.killAt) {
		g.overdue = true
		g.report(func(lease.Now) { g.rules.Overdue() })
		g.signalAll()
	}
	next := min(g.stopAt, g.killAt)
	if g.overdue {
		next = g.killAt
	}
	if now >= g.killAt {
		g.kill()
	} else if next < g.checkAt {
		g.checkAt = next
		g.after(g.until(next), func() {
			if g.checkAt == next {
				g.checkAt = clock.Never
				g.enforce()
			}
		})
	}
}

// admits reports whether it is early enough to start something.
func (g *guard) admits() bool {
	if g.enforce(); g.overdue {
		g.report(func(lease.Now) { g.rules.TooLate() })
	} else {
		g.report(func(lease.Now) { g.rules.Started() })
	}
	return !g.overdue
}

// work is the moment from which the tree must be the only one.
func (g *guard) work() {
	if !g.working {
		g.working = true
		g.treeStarted(g.process, g.last.Held)
	}
}

func (g *guard) run(b behaviour) {
	if !g.admits() {
		return
	}
	if g.command = &b; !g.warm {
		g.work()
	}
	g.begin(&b)
}

func (g *guard) runHook(b behaviour) {
	if g.admits() {
		g.hook = &b
		g.work()
		g.begin(&b)
	}
}

// tell has the warm job behave as b from now on.
func (g *guard) tell(b behaviour) {
	if g.enforce(); g.overdue || g.stopping {
		return
	}
	if g.report(func(lease.Now) { g.rules.Activated() }); g.occupied() {
		g.work()
	}
	if g.command != nil {
		*g.command = b
		g.begin(g.command)
	}
}

func (g *guard) begin(b *behaviour) {
	if b.started != nil {
		b.started()
	}
	if b.runs > 0 {
		g.after(b.runs, func() {
			if g.command == b && b.exited != nil {
				b.exited()
			}
			g.exit(b, term.Exit{Status: b.status})
		})
	}
}

func (g *guard) exit(b *behaviour, how term.Exit) {
	switch how.Asked = g.stopping; b {
	case nil:
		return
	case g.command:
		g.command = nil
		g.report(func(now lease.Now) { g.rules.Exited(now.Mono, how) })
	case g.hook:
		g.hook = nil
		g.report(func(lease.Now) { g.rules.HookExited(how) })
	default:
		return
	}
	if b.leaves > 0 {
		g.daemon = b
		g.after(b.leaves, func() { g.endDaemon(b) })
	}
	g.reap()
}

func (g *guard) endDaemon(b *behaviour) {
	if g.daemon == b {
		g.daemon = nil
		g.reap()
	}
}

func (g *guard) reap() {
	if g.occupied() {
		return
	}
	g.stopping, g.working = false, false
	g.treeEnded(g.process)
	for _, renewer := range g.renewers {
		renewer.die()
	}
	if g.report(func(lease.Now) { g.rules.Empty() }); g.whenEmpty != nil {
		g.whenEmpty()
	}
}

func (g *guard) askToStop(b *behaviour) {
	if b != nil {
		g.after(b.drains, func() { g.exit(b, term.Exit{Status: 143, Signalled: true}) })
	}
}

func (g *guard) signalAll() {
	if g.command == nil && g.hook == nil && g.daemon != nil && !g.stopping {
		g.report(func(lease.Now) { g.rules.Leftovers() })
	}
	g.stopping = g.occupied()
	g.askToStop(g.command)
	g.askToStop(g.hook)
}

func (g *guard) stop(grace time.Duration) {
	g.signalAll()
	command, hook, daemon := g.command, g.hook, g.daemon
	g.after(grace, func() {
		if command != nil && (command == g.command || command == g.daemon) || hook != nil && hook == g.hook || daemon != nil && daemon == g.daemon {
			g.kill()
		}
	})
}

func (g *guard) kill() {
	g.stopping = g.occupied()
	g.exit(g.command, term.Exit{Status: 137, Signalled: true})
	g.exit(g.hook, term.Exit{Status: 137, Signalled: true})
	switch {
	case g.daemon == nil:
	case !g.daemon.unkillable:
		g.endDaemon(g.daemon)
	case g.overdue && g.renewers == nil:
		for _, name := range g.names {
			g.renewers = append(g.renewers, g.edit("renewer", name, supervisor.Forever, edit.Renew(g.id)))
		}
	}
}

// orphan is the supervisor's death, with or without the guard's.
func (g *guard) orphan(survives bool) {
	if survives {
		g.whenEmpty = func() {
			for _, name := range g.names {
				g.edit("releaser", name, 0, edit.Release(g.id, lease.Killed)).actsFor = g.id
			}
		}
	}
	if g.overdue, g.killAt = true, 0; g.occupied() {
		g.kill()
	} else if survives {
		g.whenEmpty()
	}
}
