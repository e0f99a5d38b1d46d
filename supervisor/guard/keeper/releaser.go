package keeper

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// releaseLease releases the Lease of a supervisor that has died, so that nobody has to wait for it
// to expire. Call it only once the tree is gone. It returns the guard's exit status.
func (k *keeper) releaseLease() int {
	if k.setup.OnParentDeath.Args == nil {
		return 0
	}
	if err := runReleaser(k.setup.OnParentDeath); err != nil {
		fmt.Fprintf(os.Stderr, "%s: error: cannot release the Lease, which will expire instead: %v\n",
			tree.GuardName, err)
		return exitFailure
	}
	return 0
}

// maxReleaserStarts is how often to start a releaser that signals keep killing. A SIGTERM to every
// process can kill it before it has installed its handlers.
const maxReleaserStarts = 5

// runReleaser runs the process leader-release, and waits for it.
func runReleaser(c protocol.Command) error {
	// The releaser inherits this, so writing to a terminal from the background cannot suspend it.
	signal.Ignore(syscall.SIGTTOU)
	for range maxReleaserStarts {
		pid, err := syscall.ForkExec(tree.Self(), c.Args, &syscall.ProcAttr{Env: c.Env, Files: standardStreams()})
		if err != nil {
			break
		}
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(pid, &status, 0, nil); err != nil {
			return err
		}
		if !status.Signaled() {
			return nil
		}
	}
	// As a last resort, the guard becomes the releaser. That works even at the process limit.
	return syscall.Exec(tree.Self(), c.Args, c.Env)
}
