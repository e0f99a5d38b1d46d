package guard

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// wait passes on the guard's events until it exits. It then kills any processes that the guard has
// left, and only after that reports Died.
func (g *Guard) wait() {
	var reader sync.WaitGroup
	reader.Go(g.readEvents)

	exitedCleanly := g.awaitExit()
	g.mu.Lock()
	g.reaped = true
	commands := g.commands
	g.mu.Unlock()
	if !exitedCleanly {
		killOrphans(g.process, commands, g.reportSurvivors)
	}

	g.endEventStream()
	reader.Wait()
	g.closeFiles()
	g.events <- protocol.Event{Kind: protocol.Died}
	close(g.dead)
}

func (g *Guard) reportSurvivors(why error) {
	g.events <- protocol.Event{
		Kind:       protocol.Survivors,
		Text:       why.Error(),
		Unkillable: errors.Is(why, tree.ErrUnkillable),
	}
}

// endEventStream makes the reader see the end of the socket, after the events that are still in it.
// The guard's exit is not enough: a credential plugin that was forked while the guard was being
// started has inherited the guard's end, and may hold it open.
func (g *Guard) endEventStream() {
	raw, err := g.socket.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RD) })
}

// waitRetryDelay is the time between calls of a wait4 that keeps failing.
const waitRetryDelay = 500 * time.Millisecond

// awaitExit reaps the guard, and reports whether it exited 0. It does that only if it has no
// children, or has detached them.
func (g *Guard) awaitExit() (cleanly bool) {
	// A blocking wait4 would occupy a thread, and a crontab may have hundreds of guards.
	childChanged := make(chan os.Signal, 1)
	signal.Notify(childChanged, syscall.SIGCHLD)
	defer signal.Stop(childChanged)
	failureReported := false
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(g.process.PID, &status, syscall.WUNTRACED|syscall.WNOHANG, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
			continue
		case errors.Is(err, syscall.ECHILD):
			return false // The guard is dead, but another wait has taken its status.
		case err != nil:
			if !failureReported {
				failureReported = true
				g.reportFailure(tree.WaitError(err).Error())
			}
			time.Sleep(waitRetryDelay)
		case pid == 0:
			<-childChanged // The guard is still running.
		case status.Stopped():
			// A suspended guard reports no exits. It is safe to resume it, since a shell's job
			// control never reaches the guard's process group.
			_ = syscall.Kill(g.process.PID, syscall.SIGCONT)
		default:
			return status.Exited() && status.ExitStatus() == 0
		}
	}
}
