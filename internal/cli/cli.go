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

// A command is the main one or a subcommand.
type command struct {
	name, operands, summary string
	// details and examples go in its help.
	details, examples string
	// minimum and maximum count its operands. A maximum below 0 means a COMMAND.
	minimum, maximum int
	groups           []group
	run              func(*invocation) error
}

// An invocation is a parsed command line.
type invocation struct {
	*command
	settings
	words []string
	log   *logger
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
	call.log = newLogger(os.Stderr, call.logFormat, call.logLevel)
	defer call.log.close()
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

func runCommand() *command {
	return &command{
		operands: "-- COMMAND [ARG...]", summary: "Run exactly one copy of a command, by holding a Kubernetes Lease",
		examples: `  leaderexec -- mycmd                                     run it on one replica; the others stand by
  leaderexec --lease backup --no-wait -- backup.sh        skip the run if one is under way
  leaderexec --lease db --once v42 -- migrate up          run it once among all replicas
  leaderexec --lease backup --schedule day -- backup.sh   run it each midnight, on any one replica
  leaderexec --local ~/locks --lease demo -- sleep 60     one machine, no cluster`,
		details: `COMMAND starts when the Lease is acquired, and gets every signal meant for it. If the
Lease cannot be renewed, COMMAND and all its descendants are dead before anyone else
may acquire it. When they are gone, the Lease is released.`,
		minimum: 1, maximum: -1, groups: runGroups(), run: runJob,
	}
}

func subcommands() []*command {
	editing := func(more ...group) []group { return append(more, connectionGroup(), loggingGroup()) }
	return []*command{{
		name: "status", operands: "[NAME]", summary: "Show the namespace's Leases, or one with its keys",
		examples: "  leaderexec status\n  leaderexec status prod -o wide\n  leaderexec status backup --succeeded-within 25h",
		maximum:  1, groups: []group{statusGroup(), connectionGroup(), loggingGroup()}, run: showStatus,
	}, {
		name: "step-down", operands: "NAME", summary: "Ask the holder of a Lease to yield, or end its hold",
		examples: "  leaderexec step-down scheduler",
		details:  "Exits 0 once that term is over or if there is none, 123 after --wait, and 125 for a\nholder that is not leaderexec.",
		minimum:  1, maximum: 1, groups: editing(stepDownGroup()), run: runStepDown,
	}, {
		name: "forget", operands: "NAME KEY", summary: "Let a key or a period run again, a revision have new trials, or the sequence start anew",
		examples: "  leaderexec forget db v42",
		minimum:  2, maximum: 2, groups: editing(), run: runForget,
	}, {
		name: "rbac", operands: "[-- COMMAND]", summary: "Print the least Role and RoleBinding for the given run flags",
		examples: "  leaderexec rbac --lease scheduler --service-account app | kubectl apply -f -",
		details:  "It takes every flag of a run, and needs no cluster.",
		maximum:  -1, groups: slices.Concat([]group{rbacGroup()}, runGroups()), run: runRBAC,
	}, {
		name: "install", operands: "DIR", summary: "Copy this binary into DIR, for any user to run",
		examples: "  leaderexec install /opt/leaderexec",
		minimum:  1, maximum: 1, groups: []group{loggingGroup()}, run: runInstall,
	}, {
		name: "completion", operands: "bash|zsh|fish", summary: "Print a completion script",
		examples: "  source <(leaderexec completion bash)",
		minimum:  1, maximum: 1, run: runCompletion,
	}}
}

func (c *command) options() []option {
	var all []option
	for _, g := range c.groups {
		all = append(all, g.options...)
	}
	return all
}

// title is how messages and help name the command.
func (c *command) title() string {
	if c.name == "" {
		return "leaderexec"
	}
	return "leaderexec " + c.name
}
