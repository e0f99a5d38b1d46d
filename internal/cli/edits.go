package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// edit changes one Lease without acquiring it, and reports whether the Lease exists.
func (call *invocation) edit(where place, name string, edit *lock.Edit) (exists bool, err error) {
	config := lock.Config{Elector: election.All(name), Timing: cmp.Or(call.timing, lease.TimingFor(usualLease)), Edit: edit}
	heard := &editListener{log: call.log}
	err = lock.NewCampaign(where.store, config, heard, lease.Present).Run()
	return heard.exists, err
}

// editListener warns of the first failure, so that a wait for the server is explained.
type editListener struct {
	log            *logger
	warned, exists bool
}

func (l *editListener) Saw(v lock.View)            { l.exists = v.Record.Exists() }
func (*editListener) Renewed(time.Duration, error) {}
func (*editListener) Polling(error)                {}

func (l *editListener) Failed(err error) {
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
	edit := lock.NewStepDown(call.wait)
	switch exists, err := call.edit(where, name, edit); {
	case errors.Is(err, election.ErrBusy):
		return exitError{call.busyExit, fmt.Errorf("%w; it has been asked, so wait longer with --wait", err)}
	case err != nil:
		return err
	case !edit.Needless():
		call.log.Info().Msgf("the term on Lease %q is over", name)
	case exists:
		call.log.Info().Msgf("nobody holds Lease %q in namespace %q", name, where.namespace)
	default:
		call.warnOfMissing(where, name)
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
	edit := lock.NewForgetting(key)
	switch exists, err := call.edit(where, name, edit); {
	case err != nil:
		return err
	case !edit.Needless():
		call.log.Info().Msgf("%q may run again", key)
	case exists:
		call.log.Warn().Msgf("Lease %q has no key %q, and no such revision; %q lists those it has", name, key, "leaderexec status -o wide "+name)
	default:
		call.warnOfMissing(where, name)
	}
	return nil
}
