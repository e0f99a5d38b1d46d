package guard

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"leaderexec/internal/clock"
)

// guardPatience is how long a guard may stay silent about a tree that is dead.
// After that it is killed, and the reaping falls to us.
const guardPatience = 500 * time.Millisecond

// watchdog kills the tree at its time, whether or not the guard does.
func (g *Guard) watchdog(alarm *clock.Alarm) {
	defer alarm.Close()
	var lastAlive clock.Instant
	for sweeps := 0; ; {
		g.mu.Lock()
		at, now := min(g.killAt, g.graceEnds), clock.Now()
		switch {
		case !g.occupied() || g.reaped:
			at, sweeps = clock.Never, 0
		case now >= at:
			sweeps++
			at = now.Add(10 * sweepPause(sweeps))
		}
		victims := tree{root: g.process.pid, callers: syscall.Getpgrp(), commands: g.commands}
		g.mu.Unlock()
		if sweeps > 0 {
			if alive := slices.ContainsFunc(victims.kill(), func(p process) bool { return !p.zombie }); alive || sweeps == 1 {
				lastAlive = now
			} else if now.Sub(lastAlive) > guardPatience {
				_ = syscall.Kill(g.process.pid, syscall.SIGKILL)
			}
		}
		alarm.Set(at)
		select {
		case <-g.dead:
			return
		case <-alarm.C:
		case <-g.recheck:
		}
	}
}

// wait sees the guard out, and clears up after it.
func (g *Guard) wait() {
	heard := make(chan struct{})
	go func() {
		defer close(heard)
		g.read()
	}()
	var status syscall.WaitStatus
	for {
		_, err := syscall.Wait4(g.process.pid, &status, syscall.WUNTRACED, nil)
		if err == nil && status.Stopped() {
			// Job control never reaches the guard, and while it is stopped nobody reports an exit.
			_ = syscall.Kill(g.process.pid, syscall.SIGCONT)
		} else if !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	g.mu.Lock()
	g.reaped = true
	commands := g.commands
	g.mu.Unlock()
	if !status.Exited() || status.ExitStatus() != 0 {
		killOrphans(g.process, commands)
	}
	// A plugin forked at the wrong instant may hold the guard's end open, so end the stream here.
	if raw, err := g.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RD) })
	}
	<-heard
	_ = g.socket.Close()
	g.events <- Event{Kind: Died}
	close(g.dead)
}
