package cli

import (
	"errors"
	"fmt"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"leaderexec/internal/wiring"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
	"leaderexec/supervisor/guard/tree"
)

// These commands are for a guard that has to stand in for its supervisor.

// forEachLease works on all of them at once, and returns how each ended.
func (call *invocation) forEachLease(work func(where wiring.Place, name string) error) ([]error, error) {
	tree.Rename(string(call.Command.Name))
	// Whatever killed the supervisor may have closed its stderr and its terminal too, and may signal what is left.
	signal.Ignore(syscall.SIGPIPE, syscall.SIGHUP, syscall.SIGTTOU, syscall.SIGTERM, syscall.SIGINT)
	where, err := call.openAndLogIn()
	if err != nil {
		return nil, err
	}
	ends := make([]error, len(call.Leases))
	var working sync.WaitGroup
	for i, name := range call.Leases {
		working.Go(func() { ends[i] = work(where, name) })
	}
	working.Wait()
	return ends, nil
}

func (call *invocation) release() error {
	ends, err := call.forEachLease(func(where wiring.Place, name string) error {
		_, err := call.edit(where, name, call.Timing.RideOut, edit.Release(call.Words[0], lease.Abandoned))
		return err
	})
	err = errors.Join(append(ends, err)...)
	if err != nil {
		return exitError{supervisor.ExitFailure, fmt.Errorf("leaderexec was killed, and %w: %w", election.ErrUnreleased, err)}
	}
	return nil
}

// renew goes on until the guard kills it. If it exits, the guard starts another.
func (call *invocation) renew() error {
	call.log.Error().Msgf("%s. Its guard renews the Lease until it has gone", call.Words[1])
	_, err := call.forEachLease(func(where wiring.Place, name string) error {
		for {
			_, err := call.edit(where, name, supervisor.Forever, edit.Renew(call.Words[0]))
			if errors.Is(err, election.ErrTaken) {
				return err
			}
			time.Sleep(call.Timing.Retry)
		}
	})
	pause := call.Timing.Retry
	if err == nil {
		err, pause = election.ErrTaken, supervisor.Forever
	}
	call.log.Error().Msgf("cannot renew the Lease, so another job may start beside what is left of this one: %v", err)
	time.Sleep(pause)
	return exitError{status: supervisor.ExitFailure}
}
