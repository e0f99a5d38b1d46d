// Package cli is the command line: flags, subcommands, exit statuses and the
// wiring of everything else.
package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"leaderexec/supervisor"
)

const exitBusy = 123

// version is set by release builds.
var version string

// Version is what --version reports.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// A Command is the main one or a subcommand.
type Command struct {
	Name, Operands, Summary string
	// details and examples go in its help.
	Details, Examples string
	// minimum and maximum count its operands. A maximum below 0 means a COMMAND.
	minimum, maximum int
	Groups           []Group
	run              func(*invocation) error
}

// An invocation is a parsed command line.
type invocation struct {
	*Command
	Config
	Words []string
	log   *Logger
}

// An exitError ends leaderexec with a status, and with a message if it has a cause.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string { return fmt.Sprintf("exit status %d: %v", e.status, e.cause) }

// Main runs the program, and returns its exit status.
func Main(args []string) int {
	root, subcommands, env := runCommand(), subcommands(), os.Environ()
	if standIn := standInCommand(args[0]); standIn != nil {
		root, subcommands, env = standIn, nil, nil
	}
	call, err := parse(root, subcommands, args[1:], env)
	call.log = New(os.Stderr, call.LogFormat, call.LogLevel)
	defer call.log.Close()
	if err == nil {
		err = call.run(call)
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

func runCommand() *Command {
	return &Command{
		Operands: "-- COMMAND [ARG...]", Summary: "Run exactly one copy of a command, by holding a Kubernetes Lease",
		Examples: `  leaderexec -- mycmd                                     run it on one replica; the others stand by
  leaderexec --lease backup --no-wait -- backup.sh        skip the run if one is under way
  leaderexec --lease db --once v42 -- migrate up          run it once among all replicas
  leaderexec --lease backup --schedule day -- backup.sh   run it each midnight, on any one replica
  leaderexec --local ~/locks --lease demo -- sleep 60     one machine, no cluster`,
		Details: `COMMAND starts when the Lease is acquired, and gets every signal meant for it. If the
Lease cannot be renewed, COMMAND and all its descendants are dead before anyone else
may acquire it. When they are gone, the Lease is released.`,
		minimum: 1, maximum: -1, Groups: runGroups(), run: runJob,
	}
}

func subcommands() []*Command {
	editing := func(more ...Group) []Group { return append(more, connectionGroup(), loggingGroup()) }
	return []*Command{{
		Name: "status", Operands: "[NAME]", Summary: "Show the namespace's Leases, or one with its keys",
		Examples: "  leaderexec status\n  leaderexec status prod -o wide\n  leaderexec status backup --succeeded-within 25h",
		maximum:  1, Groups: []Group{statusGroup(), connectionGroup(), loggingGroup()}, run: showStatus,
	}, {
		Name: "step-down", Operands: "NAME", Summary: "Ask the holder of a Lease to yield, or end its hold",
		Examples: "  leaderexec step-down scheduler",
		Details:  "Exits 0 once that term is over or if there is none, 123 after --wait, and 125 for a\nholder that is not leaderexec.",
		minimum:  1, maximum: 1, Groups: editing(stepDownGroup()), run: runStepDown,
	}, {
		Name: "forget", Operands: "NAME KEY", Summary: "Let a key or a period run again, a revision have new trials, or the sequence start anew",
		Examples: "  leaderexec forget db v42",
		minimum:  2, maximum: 2, Groups: editing(), run: runForget,
	}, {
		Name: "rbac", Operands: "[-- COMMAND]", Summary: "Print the least Role and RoleBinding for the given run flags",
		Examples: "  leaderexec rbac --lease scheduler --service-account app | kubectl apply -f -",
		Details:  "It takes every flag of a run, and needs no cluster.",
		maximum:  -1, Groups: slices.Concat([]Group{rbacGroup()}, runGroups()), run: runRBAC,
	}, {
		Name: "install", Operands: "DIR", Summary: "Copy this binary into DIR, for any user to run",
		Examples: "  leaderexec install /opt/leaderexec",
		minimum:  1, maximum: 1, Groups: []Group{loggingGroup()}, run: runInstall,
	}, {
		Name: "completion", Operands: "bash|zsh|fish", Summary: "Print a completion script",
		Examples: "  source <(leaderexec completion bash)",
		minimum:  1, maximum: 1, run: runCompletion,
	}}
}

func (c *Command) Options() []Option {
	var all []Option
	for _, g := range c.Groups {
		all = append(all, g.Options...)
	}
	return all
}

// Title is how messages and help name the command.
func (c *Command) Title() string {
	if c.Name == "" {
		return "leaderexec"
	}
	return "leaderexec " + c.Name
}
