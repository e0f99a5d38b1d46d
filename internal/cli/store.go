package cli

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"leaderexec/internal/backend"
	"leaderexec/internal/config"
	"leaderexec/internal/wiring"
	"leaderexec/lock"
	"leaderexec/lock/edit"
	"leaderexec/lock/lease"
)

// This file has the commands' shared ways to open the backend and to edit a Lease.

// requestTimeout limits a subcommand's read, listing or deletion.
const requestTimeout = 30 * time.Second

// openBackend opens the backend without sending a request.
func (call *invocation) openBackend() (backend.Backend, error) {
	opened, err := backend.Open(call.Config, buildVersion(), call.log.Logger)
	call.opened = opened
	return opened, err
}

// openAndLogIn also waits for any credential plugin. That wait cannot be cancelled, so this is only for
// commands that do not catch signals.
func (call *invocation) openAndLogIn() (backend.Backend, error) {
	where, err := call.openBackend()
	if err != nil {
		return where, err
	}
	return where, where.LogIn(context.Background())
}

// openNamed is openAndLogIn for a subcommand whose first operand names a Lease. It returns that name too.
func (call *invocation) openNamed() (where backend.Backend, name string, err error) {
	name, err = parseLeaseOperand(call.Words[0])
	if err != nil {
		return where, "", err
	}
	// If access is denied, the suggested remedy is based on call.Leases.
	call.Leases = []string{name}
	where, err = call.openAndLogIn()
	return where, name, err
}

func parseLeaseOperand(word string) (string, error) {
	name, err := config.LeaseName(word)
	if err != nil {
		return "", fmt.Errorf("the Lease name %w", err)
	}
	return name, nil
}

// edit changes one Lease without acquiring it. See [invocation.editor] for the timeout.
func (call *invocation) edit(
	where backend.Backend, name string, timeout time.Duration, change edit.Edit,
) (edit.Result, error) {
	return call.editor(where, timeout).Make(context.Background(), name, change)
}

// editor returns an Editor that retries failed requests until the timeout, but for at least one
// lease duration. It logs the first failure, so that the user knows why the command is waiting.
func (call *invocation) editor(where backend.Backend, timeout time.Duration) edit.Editor {
	timing := call.Timing
	if timing == (lease.Timing{}) {
		timing = lease.TimingFor(lease.DefaultDuration) // Subcommands have no timing flags.
	}
	var firstFailure sync.Once
	return edit.Editor{
		Link:     lock.Link{Store: where.Store},
		Timing:   timing,
		Features: wiring.Recorders,
		RetryFor: timeout,
		Seed:     rand.Uint64(),
		Failed: func(err error) {
			firstFailure.Do(func() { call.log.Warn().Msgf("%v; trying again", err) })
		},
	}
}

// outcomeIsUnknown reports whether an edit failed after it had sent a write, which may have been stored.
func outcomeIsUnknown(result edit.Result, err error) bool {
	return err != nil && result.Changed && !lease.Incurable(err)
}
