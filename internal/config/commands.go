package config

import (
	"slices"
	"strings"

	"leaderexec/lock/lease"
)

// A Command is the main one, a subcommand, or a name under which leaderexec runs its own binary.
type Command struct {
	Name                                 Name
	Operands, Summary, Details, Examples string
	// minimum and maximum count its operands. A maximum below 0 means a COMMAND.
	minimum, maximum int
	Groups           []Group
}

// A Name identifies a Command.
type Name string

// The commands. A guard knows no Kubernetes, so it has this binary release or renew for it.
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
	Releaser   Name = "leader-release"
	Renewer    Name = "leader-renew"
	Fetcher    Name = "leader-fetch"
)

// Main is the command that a program name stands for: usually the one that runs a job.
func Main(program Name) *Command {
	standIn := []Group{{Options: []Option{leaseOption(lease.MaxSlots + 1)}}, connectionGroup(), timingGroup(), loggingGroup()}
	switch program { //nolint:exhaustive // Subcommands are not program names.
	case Releaser:
		return &Command{Name: program, Operands: "CANDIDATE", minimum: 1, maximum: 1, Groups: standIn}
	case Renewer:
		return &Command{Name: program, Operands: "CANDIDATE REASON", minimum: 2, maximum: 2, Groups: standIn}
	case Fetcher:
		return &Command{Name: program, Groups: []Group{loggingGroup()}}
	}
	return &Command{
		Operands: "-- COMMAND [ARG...]", Summary: "Run exactly one copy of a command, by holding a Kubernetes Lease",
		Examples: `  leaderexec -- mycmd                                     run it on one replica; the others stand by
  leaderexec --lease backup --no-wait -- backup.sh        skip the run if one is under way
  leaderexec --lease db --once v42 -- migrate up          run it once among all replicas
  leaderexec --lease backup --schedule day -- backup.sh   run it each midnight, on any one replica
  leaderexec --lease cron --crontab jobs.cron             do that for each line of a crontab
  leaderexec --local ~/locks --lease demo -- sleep 60     one machine, no cluster`,
		Details: `COMMAND starts when the Lease is acquired, and gets every signal meant for it. If the
Lease cannot be renewed, COMMAND and all its descendants are dead before anyone else
may acquire it. When they are gone, the Lease is released.`,
		minimum: 1, maximum: -1, Groups: runGroups(),
	}
}

// Subcommands lists them in the order of the help. The first group of each is its own.
func Subcommands() []*Command {
	return slices.Concat([]*Command{{
		Name: Inject, Summary: "Wrap a workload in its manifests, and print them",
		Examples: `  leaderexec inject --image IMAGE -f app.yaml | kubectl apply -f -                wrap it
  leaderexec inject --image IMAGE --replicas 3 -f app.yaml | kubectl apply -f -   then add standbys`,
		Details: `Any flag of a run goes into the pod's command line, in place of what would be chosen.
But --namespace, --kubeconfig and --context say where to look the workload up.`,
		Groups: slices.Concat([]Group{injectGroup()}, runGroups()),
	}}, operatingCommands(), []*Command{{
		Name: RBAC, Operands: "[-- COMMAND]", Summary: "Print the least Role and RoleBinding for the given run flags",
		Examples: "  leaderexec rbac --lease scheduler --service-account app | kubectl apply -f -\n" +
			"  leaderexec rbac --allow status,pause,unpause,trigger --service-account operator",
		Details: "It takes every flag of a run, and needs no cluster. With --store it prints SQL instead, which\ngives the URL's user all Leases there; with --allow status, only to read.",
		maximum: -1, Groups: slices.Concat([]Group{rbacGroup()}, runGroups()),
	}, {
		Name: Install, Operands: "DIR", Summary: "Copy this binary into DIR, for any user to run",
		Examples: "  leaderexec install /opt/leaderexec",
		minimum:  1, maximum: 1, Groups: []Group{loggingGroup()},
	}, {
		Name: Completion, Operands: "bash|zsh|fish", Summary: "Print a completion script",
		Examples: "  source <(leaderexec completion bash)",
		minimum:  1, maximum: 1,
	}})
}

// Options lists those of all its groups.
func (c *Command) Options() (all []Option) {
	for _, g := range c.Groups {
		all = append(all, g.Options...)
	}
	return all
}

// Title is how messages and help name the command.
func (c *Command) Title() string { return strings.TrimSpace("leaderexec " + string(c.Name)) }

// Usage is its synopsis.
func (c *Command) Usage() string { return strings.TrimSpace(c.Title() + " [flags] " + c.Operands) }

// WritesManifests is true of the commands that take the flags of a run in a pod.
func (c *Command) WritesManifests() bool { return c.Name == RBAC || c.Name == Inject }
