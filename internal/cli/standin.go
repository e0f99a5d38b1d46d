package cli

import (
	"errors"
	"fmt"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
	"leaderexec/supervisor/guard/tree"
)

// This file has the two commands that a guard runs to stand in for a leaderexec that has died.
// The first operand of each is the ID of that leaderexec's candidate.

// release is leader-release. The guard runs it once the job is gone.
func (call *invocation) release() error {
	if err := call.releaseLeases(); err != nil {
		cause := fmt.Errorf("leaderexec was killed, and %w: %w", election.ErrUnreleased, err)
		return exitError{status: supervisor.ExitFailure, cause: cause}
	}
	return nil
}

func (call *invocation) releaseLeases() error {
	call.becomeStandIn()
	where, err := call.openAndLogIn()
	if err != nil {
		return err
	}
	candidate := call.Words[0]
	return call.forEachLease(func(name string) error {
		_, err := call.edit(where, name, call.Timing.RideOut, edit.Release(candidate, lease.Killed))
		return err
	})
}

// renew is leader-renew. The guard runs it while part of the job cannot be killed, and kills it
// afterwards. If it exits, the guard starts another. Its second operand says what has survived.
func (call *invocation) renew() error {
	const cannotRenew = "cannot renew the Lease, so another job may start beside what is left of this one: %v"
	call.log.Error().Msgf("%s. The guard process renews the Lease until that has exited", call.Words[1])

	if err := call.renewUntilTaken(); err != nil {
		call.log.Error().Msgf(cannotRenew, err)
		time.Sleep(call.Timing.Retry) // The guard's next renewer may have better luck.
	} else {
		call.log.Error().Msgf(cannotRenew, election.ErrTaken)
		time.Sleep(supervisor.Forever) // Another renewer could only repeat the message.
	}
	return exitError{status: supervisor.ExitFailure}
}

// renewUntilTaken returns nil once others have taken all the Leases. It fails if it cannot open the store.
func (call *invocation) renewUntilTaken() error {
	call.becomeStandIn()
	where, err := call.openAndLogIn()
	if err != nil {
		return err
	}
	candidate := call.Words[0]
	return call.forEachLease(func(name string) error {
		for {
			_, err := call.edit(where, name, supervisor.Forever, edit.Renew(candidate))
			if errors.Is(err, election.ErrTaken) {
				return nil
			}
			time.Sleep(call.Timing.Retry)
		}
	})
}

// becomeStandIn names this process, and protects it from whatever killed leaderexec. That may have
// closed stderr and the terminal too, and may signal the remaining processes.
func (call *invocation) becomeStandIn() {
	tree.Rename(string(call.Command.Name))
	signal.Ignore(syscall.SIGPIPE, syscall.SIGHUP, syscall.SIGTTOU, syscall.SIGTERM, syscall.SIGINT)
}

// forEachLease does the work for all Leases concurrently, and joins the errors.
func (call *invocation) forEachLease(work func(name string) error) error {
	errs := make([]error, len(call.Leases))
	var workers sync.WaitGroup
	for i, name := range call.Leases {
		workers.Go(func() { errs[i] = work(name) })
	}
	workers.Wait()
	return errors.Join(errs...)
}
