package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"leaderexec/lock"
	"leaderexec/supervisor"
	"leaderexec/supervisor/guard"
)

// releaserName is the argv[0] of what a guard becomes when its supervisor has died.
const releaserName = "leader-release"

// errand runs a policy that changes one Lease without acquiring it.
func (call *invocation) errand(where place, name string, policy lock.Policy) error {
	config := lock.Config{Elector: lock.All(name), Timing: cmp.Or(call.timing, lock.TimingFor(usualLease)), Policies: []lock.Policy{policy}}
	return lock.NewCampaign(where.store, config, &errandListener{log: call.log}, lock.Present).Run()
}

// errandListener warns of the first failure, so that a wait for the server is explained.
type errandListener struct {
	log    *logger
	warned bool
}

func (*errandListener) Saw(lock.View)                {}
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
	name, err := objectName(call.words[0])
	if err != nil {
		return place{}, "", fmt.Errorf("the Lease name %w", err)
	}
	call.leases = []string{name}
	where, err := call.open()
	return where, name, err
}

func runStepDown(call *invocation) error {
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	switch err := call.errand(where, name, lock.AskToStepDown(call.wait)); {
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
	key, err := parseKey(call.words[1])
	if err != nil {
		return fmt.Errorf("the key %w", err)
	}
	where, name, err := call.openNamed()
	if err != nil {
		return err
	}
	switch err := call.errand(where, name, lock.Forget(key)); {
	case errors.Is(err, lock.ErrNothingToDo):
		call.log.Warn().Msgf("Lease %q has no key %q; %q lists those it has", name, key, "leaderexec status "+name)
	case errors.Is(err, lock.ErrErrandDone):
		call.log.Info().Msgf("%q may run again", key)
	default:
		return err
	}
	return nil
}

// will is the command line of the releaser: the same place and pace, and nothing else.
func (call *invocation) will(candidate string) guard.Command {
	args := []string{releaserName, "--lease=" + strings.Join(call.elector().Names(), ",")}
	for _, o := range releaseCommand().options()[1:] {
		if given, ok := call.given[o.name]; ok {
			args = append(args, "--"+o.name+"="+given.text)
		}
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, variablePrefix) })
	return guard.Command{Args: append(args, candidate), Env: env}
}

func releaseCommand() *command {
	return &command{
		name: "release", operands: "CANDIDATE", minimum: 1, maximum: 1, run: runRelease,
		groups: []group{{options: []option{leaseOption()}}, connectionGroup(), timingGroup(), loggingGroup()},
	}
}

func runRelease(call *invocation) error {
	guard.Rename(releaserName)
	// Whatever killed the supervisor may have closed its stderr and its terminal too.
	signal.Ignore(syscall.SIGPIPE, syscall.SIGHUP)
	where, err := call.open()
	if err != nil {
		return err
	}
	failures := make([]error, len(call.leases))
	var releases sync.WaitGroup
	for i, name := range call.leases {
		releases.Go(func() {
			if err := call.errand(where, name, lock.ReleaseFor(call.words[0])); !errors.Is(err, lock.ErrErrandDone) {
				failures[i] = err
			}
		})
	}
	releases.Wait()
	if err := errors.Join(failures...); err != nil {
		return exitError{supervisor.ExitFailure, fmt.Errorf("leaderexec was killed, and %w: %w", lock.ErrUnreleased, err)}
	}
	return nil
}
