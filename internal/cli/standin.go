package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/supervisor"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/guard/tree"
)

// A guard knows no Kubernetes. When it has to stand in for its supervisor, it
// runs this binary under one of these names.
const (
	releaserName = "leader-release"
	renewerName  = "leader-renew"
)

// standIn makes the command line of one: the same place and pace, and nothing else.
func (call *invocation) standIn(name, candidate string, where Place) protocol.Command {
	// Said outright, since the kubeconfig's current context may change meanwhile.
	args := []string{name, "--lease=" + strings.Join(call.Elector().Names(), ","), "--namespace=" + where.Namespace}
	if where.Cluster != nil && where.Cluster.Context() != "" {
		args = append(args, "--context="+where.Cluster.Context())
	}
	for _, o := range standInCommand(name).Options()[1:] {
		if given, ok := call.given[o.Name]; ok {
			args = append(args, "--"+o.Name+"="+given.text)
		}
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, VariablePrefix) })
	return protocol.Command{Args: append(args, "--", candidate), Env: env}
}

// standInCommand returns nil for any other name.
func standInCommand(name string) *Command {
	groups := []Group{{Options: []Option{leaseOption()}}, connectionGroup(), timingGroup(), loggingGroup()}
	switch name {
	case releaserName:
		return &Command{Name: name, Operands: "CANDIDATE", minimum: 1, maximum: 1, run: runRelease, Groups: groups}
	case fetcherName:
		return &Command{Name: name, run: runFetch, Groups: []Group{loggingGroup()}}
	case renewerName:
		return &Command{Name: name, Operands: "CANDIDATE REASON", minimum: 2, maximum: 2, run: runRenew, Groups: groups}
	}
	return nil
}

// forEachLease works on all of them at once, and returns how each ended.
func (call *invocation) forEachLease(work func(where Place, name string) error) ([]error, error) {
	tree.Rename(call.Name)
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

func runRelease(call *invocation) error {
	ends, err := call.forEachLease(func(where Place, name string) error {
		_, err := call.edit(where, name, 0, edit.Release(call.Words[0]))
		return err
	})
	if err = errors.Join(append(ends, err)...); err != nil {
		return exitError{supervisor.ExitFailure, fmt.Errorf("leaderexec was killed, and %w: %w", election.ErrUnreleased, err)}
	}
	return nil
}

// runRenew goes on until the guard kills it. If it exits, the guard starts another.
func runRenew(call *invocation) error {
	call.log.Error().Msgf("%s. Its guard renews the Lease until it has gone", call.Words[1])
	_, err := call.forEachLease(func(where Place, name string) error {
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
