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
		Summary:  "Run exactly one copy of a command, using a Lease in Kubernetes, PostgreSQL or a file",
		Examples: examples(
			"leaderexec -- mycmd                                     run it on one replica; the others stand by",
			"leaderexec --lease backup --no-wait -- backup.sh        skip the run if one is in progress",
			"leaderexec --lease db --once v42 -- migrate up          run it once among all replicas",
			"leaderexec --lease backup --schedule day -- backup.sh   run it each midnight, on any one replica",
			"leaderexec --lease cron --crontab jobs.cron             do that for each line of a crontab",
			"leaderexec --local ~/locks --lease demo -- sleep 60     one machine, no cluster",
		),
		Details: "leaderexec starts COMMAND once it has acquired the Lease, and forwards signals to it. If the\n" +
			"Lease cannot be renewed, COMMAND and all its descendants are killed before anyone else can\n" +
			"acquire it. The Lease is released when they have all exited.",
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
		Summary: "Add leaderexec to a workload's manifests, and print them",
		Examples: examples(
			"leaderexec inject --image IMAGE -f app.yaml | kubectl apply -f -                wrap it",
			"leaderexec inject --image IMAGE --replicas 3 -f app.yaml | kubectl apply -f -   then add standbys",
		),
		Details: "Any flag of the main command is added to the pod's command line, and overrides the default.\n" +
			"The exceptions are --namespace, --kubeconfig and --context, which locate the workload.",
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
			Summary:  "List the Leases, or explain the state of one",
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
			Summary:  "Ask the holder to stop its job and release the Lease, or end a hold",
			Examples: examples("leaderexec step-down scheduler --message 'draining node-3'"),
			Details: "Exits 0 when the Lease has been released or was not held, 123 after --wait, and 125 if the\n" +
				"holder is not leaderexec. With --force, it also exits 125 if the holder is not HOLDER, or\n" +
				"is still renewing.",
			Groups:      withSharedGroups(stepDownGroup()),
			minOperands: 1,
			maxOperands: 1,
		},
		{
			Name:     Pause,
			Operands: "NAME",
			Summary:  "Stop new jobs from starting on a Lease",
			Examples: examples("leaderexec pause backup --for 2h --message 'moving the database'"),
			Details: "It returns immediately, and reports any job that is still running. Scheduled runs that fall\n" +
				"in the pause are skipped, and are not made up later.",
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
			Summary:  "Run a scheduled job now, on one of its candidates",
			Examples: examples("leaderexec trigger backup"),
			Details: "Exits with the run's status, or 123 if no candidate starts it. The job's output is in that\n" +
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
			Details: "It deletes only leaderexec's own Leases that are free, have no waiters and have never had slots.\n" +
				"A Lease with keys, a schedule or a sequence is deleted only if you name it.",
			Groups:      withSharedGroups(pruneGroup()),
			maxOperands: math.MaxInt,
		},
	}
}

func rbacCommand() *Command {
	return &Command{
		Name:     RBAC,
		Operands: "[-- COMMAND]",
		Summary:  "Print the minimal Role and RoleBinding for the given flags",
		Examples: examples(
			"leaderexec rbac --lease scheduler --service-account app | kubectl apply -f -",
			"leaderexec rbac --allow status,pause,unpause,trigger --service-account operator",
		),
		Details: "It takes every flag of the main command, and needs no cluster. With --store it prints SQL that\n" +
			"lets the URL's user write all Leases in the database, or with --allow status only read them.",
		Groups:       slices.Concat([]Group{rbacGroup()}, runGroups()),
		takesCommand: true,
	}
}

func installCommand() *Command {
	return &Command{
		Name:        Install,
		Operands:    "DIR",
		Summary:     "Copy this binary into DIR, executable by all users",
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
