package config

import (
	"math"
	"slices"
	"strings"

	"leaderexec/lock/lease"
)

// A Command is the main command, a subcommand, or an internal command (see [Releaser]).
type Command struct {
	Name Name
	// These texts are for the help. Operands is the synopsis of what follows the flags.
	Operands, Summary, Details, Examples string
	// Groups has the command's options. A subcommand's first group is its own, and any others are
	// shared with the main command.
	Groups []Group

	minOperands, maxOperands int
	// takesCommand is set if the operands are COMMAND and its arguments. Then the first operand ends
	// the flags, and maxOperands does not apply.
	takesCommand bool
}

// A Name identifies a Command.
type Name string

// The main command and the subcommands.
const (
	Run        Name = ""
	Status     Name = "status"
	StepDown   Name = "step-down"
	Pause      Name = "pause"
	Unpause    Name = "unpause"
	Trigger    Name = "trigger"
	Forget     Name = "forget"
	Prune      Name = "prune"
	RBAC       Name = "rbac"
	Inject     Name = "inject"
	Install    Name = "install"
	Completion Name = "completion"
)

// The internal commands, which leaderexec selects by running its own binary under these names.
// Releaser and Renewer are the stand-ins: the guard has no code to reach the store, so it runs them
// to act in leaderexec's place. Fetcher requests the URL of a hook.
const (
	Releaser Name = "leader-release"
	Renewer  Name = "leader-renew"
	Fetcher  Name = "leader-fetch"
)

// Main returns the command that a program name selects: an internal one, or else the main command.
func Main(program Name) *Command {
	switch program {
	case Releaser:
		return standInCommand(program, "CANDIDATE", 1)
	case Renewer:
		return standInCommand(program, "CANDIDATE REASON", 2)
	case Fetcher:
		return &Command{Name: program, Groups: []Group{loggingGroup()}}
	default:
		return runCommand()
	}
}

func standInCommand(name Name, operands string, operandCount int) *Command {
	// A stand-in may be given all the slots of a Lease, and that Lease too.
	leases := Group{Options: []Option{leaseOption(lease.MaxSlots + 1)}}
	return &Command{
		Name:        name,
		Operands:    operands,
		Groups:      []Group{leases, connectionGroup(), timingGroup(), loggingGroup()},
		minOperands: operandCount,
		maxOperands: operandCount,
	}
}

func runCommand() *Command {
	return &Command{
		Name:     Run,
		Operands: "-- COMMAND [ARG...]",
		Summary:  "Run exactly one copy of a command, by holding a Kubernetes Lease",
		Examples: examples(
			"leaderexec -- mycmd                                     run it on one replica; the others stand by",
			"leaderexec --lease backup --no-wait -- backup.sh        skip the run if one is under way",
			"leaderexec --lease db --once v42 -- migrate up          run it once among all replicas",
			"leaderexec --lease backup --schedule day -- backup.sh   run it each midnight, on any one replica",
			"leaderexec --lease cron --crontab jobs.cron             do that for each line of a crontab",
			"leaderexec --local ~/locks --lease demo -- sleep 60     one machine, no cluster",
		),
		Details: "COMMAND starts when the Lease is acquired, and gets every signal meant for it. If the\n" +
			"Lease cannot be renewed, COMMAND and all its descendants are dead before anyone else\n" +
			"may acquire it. When they are gone, the Lease is released.",
		Groups:       runGroups(),
		minOperands:  1,
		takesCommand: true,
	}
}

// Subcommands returns every subcommand, in the order of the help.
func Subcommands() []*Command {
	return slices.Concat(
		[]*Command{injectCommand()},
		operatorCommands(),
		[]*Command{rbacCommand(), installCommand(), completionCommand()},
	)
}

func injectCommand() *Command {
	return &Command{
		Name:    Inject,
		Summary: "Wrap a workload in its manifests, and print them",
		Examples: examples(
			"leaderexec inject --image IMAGE -f app.yaml | kubectl apply -f -                wrap it",
			"leaderexec inject --image IMAGE --replicas 3 -f app.yaml | kubectl apply -f -   then add standbys",
		),
		Details: "Any flag of a run goes into the pod's command line, in place of what would be chosen.\n" +
			"But --namespace, --kubeconfig and --context say where to look the workload up.",
		Groups: slices.Concat([]Group{injectGroup()}, runGroups()),
	}
}

// operatorCommands returns the subcommands that read or change Leases in day-to-day operation.
func operatorCommands() []*Command {
	withSharedGroups := func(own ...Group) []Group { return append(own, connectionGroup(), loggingGroup()) }
	return []*Command{
		{
			Name:     Status,
			Operands: "[NAME]",
			Summary:  "Show the namespace's Leases, or one with its keys",
			Examples: examples(
				"leaderexec status",
				"leaderexec status prod -o wide",
				"leaderexec status --check -A",
				"leaderexec status backup --succeeded-within 25h",
			),
			Groups:      withSharedGroups(statusGroup()),
			maxOperands: 1,
		},
		{
			Name:     StepDown,
			Operands: "NAME",
			Summary:  "Ask the holder of a Lease to yield, or end its hold",
			Examples: examples("leaderexec step-down scheduler --message 'draining node-3'"),
			Details: "Exits 0 once that term is over or if there is none, 123 after --wait, and 125 for a\n" +
				"holder that is not leaderexec. --force exits 125 for any holder but HOLDER, and for one\n" +
				"that has renewed within its lease duration or renews while it watches.",
			Groups:      withSharedGroups(stepDownGroup()),
			minOperands: 1,
			maxOperands: 1,
		},
		{
			Name:     Pause,
			Operands: "NAME",
			Summary:  "Let nobody new start on a Lease",
			Examples: examples("leaderexec pause backup --for 2h --message 'moving the database'"),
			Details: "It returns at once, and says what is still running. Ticks in a pause are skipped, not\n" +
				"caught up.",
			Groups:      withSharedGroups(pauseGroup()),
			minOperands: 1,
			maxOperands: 1,
		},
		{
			Name:        Unpause,
			Operands:    "NAME",
			Summary:     "End a pause",
			Examples:    examples("leaderexec unpause backup"),
			Groups:      withSharedGroups(),
			minOperands: 1,
			maxOperands: 1,
		},
		{
			Name:     Trigger,
			Operands: "NAME",
			Summary:  "Have one of a schedule's candidates run its command now",
			Examples: examples("leaderexec trigger backup"),
			Details: "Exits with that run's status, or 123 if no candidate takes it up. The output is in that\n" +
				"candidate's log.",
			Groups:      withSharedGroups(triggerGroup()),
			minOperands: 1,
			maxOperands: 1,
		},
		{
			Name:        Forget,
			Operands:    "NAME KEY",
			Summary:     "Let a key, a period or a failed revision run again, or reset --sequence",
			Examples:    examples("leaderexec forget db v42"),
			Groups:      withSharedGroups(),
			minOperands: 2,
			maxOperands: 2,
		},
		{
			Name:     Prune,
			Operands: "[NAME...]",
			Summary:  "Delete Leases that are no longer used",
			Examples: examples(
				"leaderexec prune --older-than 30d --dry-run",
				"leaderexec prune feature/x",
			),
			Details: "It deletes only leaderexec's Leases that are free, have no waiters and declare no slots.\n" +
				"Without names it spares those with keys, a schedule or a sequence.",
			Groups:      withSharedGroups(pruneGroup()),
			maxOperands: math.MaxInt,
		},
	}
}

func rbacCommand() *Command {
	return &Command{
		Name:     RBAC,
		Operands: "[-- COMMAND]",
		Summary:  "Print the least Role and RoleBinding for the given run flags",
		Examples: examples(
			"leaderexec rbac --lease scheduler --service-account app | kubectl apply -f -",
			"leaderexec rbac --allow status,pause,unpause,trigger --service-account operator",
		),
		Details: "It takes every flag of a run, and needs no cluster. With --store it prints SQL instead, which\n" +
			"gives the URL's user all Leases there; with --allow status, only to read.",
		Groups:       slices.Concat([]Group{rbacGroup()}, runGroups()),
		takesCommand: true,
	}
}

func installCommand() *Command {
	return &Command{
		Name:        Install,
		Operands:    "DIR",
		Summary:     "Copy this binary into DIR, for any user to run",
		Examples:    examples("leaderexec install /opt/leaderexec"),
		Groups:      []Group{loggingGroup()},
		minOperands: 1,
		maxOperands: 1,
	}
}

func completionCommand() *Command {
	return &Command{
		Name:        Completion,
		Operands:    "bash|zsh|fish",
		Summary:     "Print a completion script",
		Examples:    examples("source <(leaderexec completion bash)"),
		minOperands: 1,
		maxOperands: 1,
	}
}

// examples indents and joins the lines of [Command.Examples].
func examples(lines ...string) string { return "  " + strings.Join(lines, "\n  ") }

// Options returns the options of all the command's groups.
func (c *Command) Options() []Option {
	var all []Option
	for _, group := range c.Groups {
		all = append(all, group.Options...)
	}
	return all
}

// Title returns the command's name in messages and help, such as "leaderexec status".
func (c *Command) Title() string { return strings.TrimSpace("leaderexec " + string(c.Name)) }

// Usage returns the command's synopsis.
func (c *Command) Usage() string { return strings.TrimSpace(c.Title() + " [flags] " + c.Operands) }

// WritesManifests reports whether the command is rbac or inject. Those take the main command's flags
// as a description of a run in some pod.
func (c *Command) WritesManifests() bool { return c.Name == RBAC || c.Name == Inject }
