// Package cli carries out each command, and gives its exit status.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"leaderexec/internal/backend"
	"leaderexec/internal/config"
	"leaderexec/internal/help"
	"leaderexec/internal/logging"
	"leaderexec/internal/wiring"
	"leaderexec/lock"
	"leaderexec/lock/edit"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/hooks"
)

// version is set by release builds.
var version string

// buildVersion is what --version reports. In a checkout, Go makes it of the tag or else the commit.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// An invocation is a parsed command line.
type invocation struct {
	*config.Config
	log *logging.Logger
	// opened is closed at the end.
	opened wiring.Place
}

// An exitError ends leaderexec with a status, and with a message if it has a cause.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string { return fmt.Sprintf("exit status %d: %v", e.status, e.cause) }

// failWith gives an error, if there is one, its exit status.
func failWith(status int, err error) error {
	if err == nil {
		return nil
	}
	return exitError{status, err}
}

// Main runs the program, and returns its exit status.
func Main(args []string) int {
	parsed, err := config.Parse(args, os.Environ())
	call := &invocation{Config: parsed, log: logging.New(os.Stderr, parsed.LogFormat, parsed.LogLevel)}
	defer call.log.Close()
	if err == nil {
		err = call.run()
		call.opened.Close()
	}
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		exit = exitError{supervisor.ExitFailure, err}
	}
	if exit.cause != nil {
		call.log.Error().Msg(exit.cause.Error())
	}
	return exit.status
}

func (call *invocation) run() error {
	switch {
	case call.Brief && call.Command.Name == config.Run:
		return printOut(help.Brief, nil)
	case call.Help:
		return printOut(help.Text(call.Command), nil)
	case call.Version:
		return printOut("leaderexec "+buildVersion()+"\n", nil)
	}
	return map[config.Name]func() error{
		config.Run: call.runJob, config.Status: call.showStatus, config.StepDown: call.stepDown, config.Forget: call.forget,
		config.Pause: call.pause, config.Unpause: call.unpause, config.Trigger: call.trigger, config.Prune: call.prune,
		config.Inject: call.inject, config.RBAC: call.printRBAC, config.Install: call.install, config.Releaser: call.release, config.Renewer: call.renew,
		config.Completion: func() error { return printOut(help.Completion(call.Words[0])) },
		config.Fetcher:    func() error { return failWith(1, hooks.Fetch()) },
	}[call.Command.Name]()
}

func printOut(text string, err error) error {
	if err == nil {
		_, err = os.Stdout.WriteString(text)
	}
	return err
}

func (call *invocation) open() (_ wiring.Place, err error) {
	call.opened.Backend, err = backend.Open(call.Config, buildVersion(), call.log.Logger)
	return call.opened, err
}

// openAndLogIn is for commands that a signal simply kills.
func (call *invocation) openAndLogIn() (wiring.Place, error) {
	where, err := call.open()
	if err == nil {
		err = where.LogIn(context.Background())
	}
	return where, err
}

// openNamed reads the Lease's name from the first word.
func (call *invocation) openNamed() (wiring.Place, string, error) {
	name, err := config.LeaseName(call.Words[0])
	if err != nil {
		return wiring.Place{}, "", fmt.Errorf("the Lease name %w", err)
	}
	call.Leases = []string{name}
	where, err := call.openAndLogIn()
	return where, name, err
}

// edit changes one Lease without acquiring it. It warns of the first failure, so that a wait for the server is explained.
func (call *invocation) edit(where wiring.Place, name string, patience time.Duration, change edit.Edit) (edit.Result, error) {
	return call.editor(where, patience).Make(context.Background(), name, change)
}

func (call *invocation) editor(where wiring.Place, patience time.Duration) edit.Editor {
	var first sync.Once
	return edit.Editor{
		Link: lock.Link{Store: where.Store}, Timing: cmp.Or(call.Timing, lease.TimingFor(lease.Usual)), Features: wiring.Recorders,
		Patience: patience, Seed: rand.Uint64(),
		Failed: func(err error) { first.Do(func() { call.log.Warn().Msgf("%v; trying again", err) }) },
	}
}
