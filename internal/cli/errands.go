package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"leaderexec/lock"
)

// errand runs a policy that changes one Lease without acquiring it, and reports whether the Lease exists.
func (call *invocation) errand(where place, name string, policy lock.Policy) (exists bool, err error) {
	config := lock.Config{Elector: lock.All(name), Timing: cmp.Or(call.timing, lock.TimingFor(usualLease)), Policies: []lock.Policy{policy}}
	heard := &errandListener{log: call.log}
	err = lock.NewCampaign(where.store, config, heard, lock.Present).Run()
	return heard.exists, err
}

// errandListener warns of the first failure, so that a wait for the server is explained.
type errandListener struct {
	log            *logger
	warned, exists bool
}

func (l *errandListener) Saw(v lock.View)            { l.exists = v.Record.Exists() }
func (*errandListener) Renewed(time.Duration, error) {}
func (*errandListener) Polling(error)                {}

func (l *errandListener) Failed(err error) {
	if !l.warned {
		l.warned = true
		l.log.Warn().Msgf("%v; trying again", err)
	}
}

// openNamed reads the Lease's name from the first word.
func (call *invocation) openNamed() (place, string, error) {
	name, err := leaseName(call.words[0])
	if err != nil {
		return place{}, "", fmt.Errorf("the Lease name %w", err)
	}
	call.leases = []string{name}
	where, err := call.openAndLogIn()
	return where, name, err
}

func runStepDown(call *invocation) error {
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	switch exists, err := call.errand(where, name, lock.AskToStepDown(call.wait)); {
	case errors.Is(err, lock.ErrNothingToDo) && !exists:
		call.warnOfMissing(where, name)
	case errors.Is(err, lock.ErrNothingToDo):
		call.log.Info().Msgf("nobody holds Lease %q in namespace %q", name, where.namespace)
	case errors.Is(err, lock.ErrErrandDone):
		call.log.Info().Msgf("the term on Lease %q is over", name)
	case errors.Is(err, lock.ErrBusy):
		return exitError{call.busyExit, fmt.Errorf("%w; it has been asked, so wait longer with --wait", err)}
	default:
		return err
	}
	return nil
}

func runForget(call *invocation) error {
	key, err := label(lock.MaxKeyLength)(call.words[1]) // A key that --once refuses may be on the Lease all the same.
	if err != nil {
		return fmt.Errorf("the key %w", err)
	}
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	switch exists, err := call.errand(where, name, lock.Forget(key)); {
	case errors.Is(err, lock.ErrNothingToDo) && !exists:
		call.warnOfMissing(where, name)
	case errors.Is(err, lock.ErrNothingToDo):
		call.log.Warn().Msgf("Lease %q has no key %q; %q lists those it has", name, key, "leaderexec status "+name)
	case errors.Is(err, lock.ErrErrandDone):
		call.log.Info().Msgf("%q may run again", key)
	default:
		return err
	}
	return nil
}
