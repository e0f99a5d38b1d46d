package keeper

import (
	"slices"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// renewerPause is the least time between two starts of a renewer.
const renewerPause = 250 * time.Millisecond

// A renewer keeps the Lease for a tree that cannot be killed, when the supervisor
// may be dead or frozen. It is a process of its own, so that the guard goes on
// killing with the threads it has, whatever becomes of the renewer.
type renewer struct {
	command   protocol.Command
	pid       int
	startedAt clock.Instant
}

// keepRunning starts the renewer if it is not running, and tells it why.
func (r *renewer) keepRunning(why error) error {
	if !tree.WaitsByThread || r.command.Args == nil || r.alive() || clock.Now() < r.startedAt.Add(renewerPause) {
		return nil
	}
	r.startedAt = clock.Now()
	// As another thread's child it is no part of the tree, which is the main thread's children.
	forked := make(chan error)
	go func() {
		attr := &syscall.ProcAttr{Env: r.command.Env, Files: []uintptr{0, 1, 2}, Sys: tree.DyingWithParent()}
		attr.Sys.Setpgid = true
		var err error
		r.pid, err = syscall.ForkExec(tree.Self(), append(slices.Clip(r.command.Args), why.Error()), attr)
		forked <- err
	}()
	return <-forked
}

func (r *renewer) alive() bool {
	if r.pid != 0 {
		if pid, _ := syscall.Wait4(r.pid, nil, syscall.WNOHANG, nil); pid == r.pid {
			r.pid = 0
		}
	}
	return r.pid != 0
}

// end leaves no renewer, so that the release is the last write.
func (r *renewer) end() {
	if r.pid != 0 && syscall.Kill(r.pid, syscall.SIGKILL) == nil {
		_, _ = syscall.Wait4(r.pid, nil, 0, nil)
		r.pid = 0
	}
}
