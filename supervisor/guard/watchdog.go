package guard

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// guardPatience is how long a guard may leave a question unanswered when there
// is nothing more for us to kill. After that it is killed, and the reaping falls to us.
const guardPatience = 500 * time.Millisecond

// watchdog kills the tree at its time, whether or not the guard does.
func (g *Guard) watchdog(alarm *clock.Alarm) {
	defer alarm.Close()
	children := tree.OpenChildList(g.process.PID)
	defer children.Close()
	for progress := (tree.Killing{}); ; {
		// The tree must not be reported empty between the decision and the kill, or that could hit --on-stopped.
		g.sweeping.Lock()
		g.mu.Lock()
		at, now := min(g.killAt, g.graceEnds), clock.Now()
		switch {
		case !g.occupied() || g.reaped:
			at, progress.Sweeps = clock.Never, 0
		case now >= at:
			progress.Sweeps++
			at = now.Add(min(10*progress.Pause(), guardPatience))
		}
		victims := tree.Tree{Root: g.process.PID, Children: children, Callers: syscall.Getpgrp(), Commands: g.commands}
		g.mu.Unlock()
		if progress.Sweeps > 0 {
			// A hidden process may be a zombie, so it is no sign that the tree lives.
			dying := slices.ContainsFunc(g.sweep(&victims).Reached, func(p tree.Process) bool { return !p.Hidden() })
			if g.silentFor() > guardPatience && !dying {
				g.killGuard()
			}
		}
		g.sweeping.Unlock()
		alarm.Set(at)
		select {
		case <-g.dead:
			return
		case <-alarm.C:
		case <-g.recheck:
		}
	}
}

// sweep needs the sweeping lock.
func (g *Guard) sweep(t *tree.Tree) tree.Sweep {
	pass := t.Kill()
	g.victims = cmp.Or(g.victims, pass.Killed())
	return pass
}

func (g *Guard) takeVictims() (victims string) {
	g.sweeping.Lock()
	defer g.sweeping.Unlock()
	victims, g.victims = g.victims, ""
	return victims
}

// silentFor asks the guard for a sign of life, and says how long that is overdue.
func (g *Guard) silentFor() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.askedAt == 0 {
		g.askedAt, g.outbox = clock.Now(), append(g.outbox, protocol.Ping{})
		wake(g.nudge)
	}
	return clock.Now().Sub(g.askedAt)
}

func (g *Guard) killGuard() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.reaped {
		_ = syscall.Kill(g.process.PID, syscall.SIGKILL) // It is our own child, and of our own user.
	}
}

// wait sees the guard out, and clears up after it.
func (g *Guard) wait() {
	heard := make(chan struct{})
	go func() {
		defer close(heard)
		g.read()
	}()
	tidy := g.awaitExit()
	g.mu.Lock()
	g.reaped = true
	commands := g.commands
	g.mu.Unlock()
	if !tidy {
		killOrphans(g.process, commands, func(why error) {
			g.events <- protocol.Event{Kind: protocol.Survivors, Text: why.Error(), Unkillable: errors.Is(why, tree.ErrUnkillable)}
		})
	}
	// A plugin forked at the wrong instant may hold the guard's end open, so end the stream here.
	if raw, err := g.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RD) })
	}
	<-heard
	_, _ = g.socket.Close(), g.pipe.Close()
	g.events <- protocol.Event{Kind: protocol.Died}
	close(g.dead)
}

// awaitExit reports whether the guard exited 0, which it does only with no children.
func (g *Guard) awaitExit() (tidy bool) {
	// A blocking wait would take a thread, and a crontab may have hundreds of guards.
	changed := make(chan os.Signal, 1)
	signal.Notify(changed, syscall.SIGCHLD)
	defer signal.Stop(changed)
	for reported := false; ; {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(g.process.PID, &status, syscall.WUNTRACED|syscall.WNOHANG, nil); {
		case err == nil && pid == 0:
			<-changed
		case err == nil && status.Stopped():
			// Job control never reaches the guard, and while it is stopped nobody reports an exit.
			_ = syscall.Kill(g.process.PID, syscall.SIGCONT)
		case err == nil:
			return status.Exited() && status.ExitStatus() == 0
		case errors.Is(err, syscall.ECHILD):
			return false // It is dead, but its status was taken.
		case !errors.Is(err, syscall.EINTR):
			if !reported {
				reported = true
				g.events <- protocol.Event{Kind: protocol.Trouble, Text: tree.CannotWait(err).Error()}
			}
			time.Sleep(guardPatience)
		}
	}
}
