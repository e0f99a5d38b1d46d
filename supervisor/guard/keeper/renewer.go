package keeper

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// renewIfUnkillable has the Lease renewed for an overdue tree that may outlive the kill deadline.
func (k *keeper) renewIfUnkillable() {
	why := k.reasonToRenew()
	if why == nil {
		return
	}
	if err := k.renewer.keepRunning(why); err != nil {
		k.reportFailure(renewerFailed, fmt.Errorf(
			"part of the job is still running, and the process that would renew its Lease cannot start yet: %w", err))
	}
}

// reasonToRenew returns why the tree may outlive the kill deadline, or nil if no renewer is needed.
func (k *keeper) reasonToRenew() error {
	switch {
	case k.stopAt == clock.Never:
		return nil // A warm standby has no Lease.
	case k.killing.Survivors != nil:
		return k.killing.Survivors
	case !k.orphaned:
		// A refused stop signal is enough. Waiting for SIGKILL to fail could be too late: if the
		// supervisor is frozen, the Lease expires soon after the kill deadline.
		return k.refusal
	default:
		return nil
	}
}

// renewerRestartDelay is the least time between two starts of the renewer.
const renewerRestartDelay = 250 * time.Millisecond

// A renewer is the process leader-renew. It renews the Lease for a tree that cannot be killed,
// since the supervisor may be dead or frozen. It is a separate process so that, whatever happens to
// it, the guard continues killing with the threads that it has.
type renewer struct {
	// command has no Args if no renewer may start.
	command protocol.Command
	// pid is 0 unless a renewer has been started and not reaped.
	pid       int
	startedAt clock.Instant
}

// keepRunning starts the renewer if it is not running, with why as its last argument.
func (r *renewer) keepRunning(why error) error {
	if !tree.WaitsByThread || r.command.Args == nil {
		return nil
	}
	r.reapIfExited()
	if r.pid != 0 || clock.Now() < r.startedAt.Add(renewerRestartDelay) {
		return nil
	}
	r.startedAt = clock.Now()

	// The tree consists of the main thread's children, and this goroutine is locked to that thread.
	// Another goroutine runs on another thread, so its child is outside the tree.
	forked := make(chan error)
	go func() { forked <- r.fork(why) }()
	return <-forked
}

func (r *renewer) fork(why error) (err error) {
	args := append(slices.Clip(r.command.Args), why.Error())
	attr := &syscall.ProcAttr{Env: r.command.Env, Files: standardStreams(), Sys: tree.DyingWithParent()}
	attr.Sys.Setpgid = true
	r.pid, err = syscall.ForkExec(tree.Self(), args, attr)
	return err
}

func (r *renewer) reapIfExited() {
	if r.pid == 0 {
		return
	}
	reaped, _ := syscall.Wait4(r.pid, nil, syscall.WNOHANG, nil)
	if reaped == r.pid {
		r.pid = 0
	}
}

// stop kills the renewer, if there is one, and waits until it is gone.
func (r *renewer) stop() {
	if r.pid == 0 {
		return
	}
	if err := syscall.Kill(r.pid, syscall.SIGKILL); err != nil {
		return
	}
	_, _ = syscall.Wait4(r.pid, nil, 0, nil)
	r.pid = 0
}
