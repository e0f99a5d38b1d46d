package config

import (
	"strings"
	"time"
)

// This file defines the flags of the subcommands, one row each. See [Option] for the fields.

func statusGroup() Group {
	return Group{Title: "Output", Options: []Option{
		choice(Option{
			Name:    "output",
			Short:   "o",
			Default: "table",
			Usage: "wide adds the schedule, the standbys, the last terms and the revisions. JSON is an array of " +
				"objects.",
		}, []Output{Table, Wide, JSON}, func(c *Config) *Output { return &c.Output }),
		allNamespacesOption("The Leases of every namespace."),
		{
			Name:  "watch",
			Short: "w",
			Usage: "Go on, with a line for each change other than a renewal. In JSON, each is an object.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.Operation.Watch }),
		},
		{
			Name: "check",
			Usage: "Exit 1, with a line for each Lease that is stale, whose last tick failed, or whose tick is " +
				"overdue.",
			set: into(parseSwitch, func(c *Config) *bool { return &c.Operation.Check }),
		},
		{
			Name:  "succeeded-within",
			Value: "D",
			Usage: "Exit 1 unless COMMAND has succeeded under the named Lease within D.",
			set:   into(positiveDuration, func(c *Config) *time.Duration { return &c.SucceededWithin }),
		},
	}}
}

func allNamespacesOption(usage string) Option {
	return Option{
		Name:  "all-namespaces",
		Short: "A",
		Usage: usage,
		set:   into(parseSwitch, func(c *Config) *bool { return &c.Operation.AllNamespaces }),
	}
}

func waitOption(usage string) Option {
	return Option{
		Name:    "wait",
		Value:   "D",
		Default: "1m",
		Usage:   usage,
		set:     into(optional(duration), func(c *Config) **time.Duration { return &c.Wait }),
	}
}

func stepDownGroup() Group {
	return Group{Title: "The request", Options: []Option{
		{
			Name:  "force",
			Value: "HOLDER",
			Usage: "Free the Lease of a HOLDER that has stopped renewing. Its job may still be running, on the " +
				"host and until the time that a waiter logs: first confirm that it is dead, or two will run.",
			set: into(NonEmpty, func(c *Config) *string { return &c.Operation.Force }),
		},
		messageOption("Why, for the holder's log and the history."),
		waitOption("Give up as busy after D. The request stands."),
		busyOption(),
	}}
}

func pauseGroup() Group {
	return Group{Title: "The pause", Options: []Option{
		{
			Name:  "for",
			Value: "D",
			Usage: "End it after D, at most 366d. Default: only with unpause.",
			set:   into(holdDuration, func(c *Config) *time.Duration { return &c.Operation.For }),
		},
		messageOption("Why, for waiters and status to show."),
		{
			Name:  "now",
			Usage: "Stop what is running too, and wait for that.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.Operation.Now }),
		},
	}}
}

func triggerGroup() Group {
	return Group{Title: "Waiting", Options: []Option{
		waitOption("Take the request back if no run has started after D, and exit as busy."),
		busyOption(),
	}}
}

func pruneGroup() Group {
	return Group{Title: "Which", Options: []Option{
		{
			Name:  "older-than",
			Value: "D",
			Usage: "Those that have not been used for D.",
			set:   into(ageDuration, func(c *Config) *time.Duration { return &c.Operation.OlderThan }),
		},
		dryRunOption("List them, and delete nothing."),
	}}
}

func rbacGroup() Group {
	return Group{Title: "Subject", Options: []Option{
		{
			Name:           "service-account",
			Value:          "NAME",
			Default:        "default",
			Usage:          "Who gets the Role; NAMESPACE:NAME for one from another namespace.",
			shapesManifest: true,
			set:            into(parseAccount, func(c *Config) *Account { return &c.Account }),
		},
		{
			Name:  "allow",
			Value: "SUBCOMMAND,...",
			Usage: "The rights for these, such as status,pause,trigger, in place of a run's. Without --lease " +
				"they are for every Lease.",
			shapesManifest: true,
			listSeparator:  ",",
			set:            into(parseAllowed, func(c *Config) *[]Name { return &c.Operation.Allow }),
		},
		allNamespacesOption("With --allow status: a ClusterRole."),
	}}
}

// fileSeparator joins the values of a repeated --filename. No argument can contain it.
const fileSeparator = "\x00"

func injectGroup() Group {
	files := func(text string) ([]string, error) { return strings.Split(text, fileSeparator), nil }
	workloads := func(text string) ([]string, error) {
		text, err := NonEmpty(text)
		return strings.Split(text, ","), err
	}
	return Group{Title: "Injection", Options: []Option{
		{
			Name:           "filename",
			Short:          "f",
			Value:          "FILE",
			Usage:          "Manifests, or a directory of them; may be repeated. Default: stdin.",
			shapesManifest: true,
			listSeparator:  fileSeparator,
			set:            into(files, func(c *Config) *[]string { return &c.Injection.Files }),
		},
		{
			Name:           "image",
			Value:          "IMAGE",
			Usage:          "leaderexec's own image, of this release or a later one.",
			shapesManifest: true,
			set:            into(NonEmpty, func(c *Config) *string { return &c.Injection.Image }),
		},
		{
			Name:           "workload",
			Value:          "KIND/NAME",
			Usage:          "Which Deployment, StatefulSet, DaemonSet, Job or CronJob to wrap. May be repeated.",
			shapesManifest: true,
			listSeparator:  ",",
			set:            into(workloads, func(c *Config) *[]string { return &c.Injection.Workloads }),
		},
		{
			Name:           "container",
			Value:          "NAME",
			Usage:          "Which container to wrap, if there are several. It may be an init container.",
			shapesManifest: true,
			set:            into(ObjectName, func(c *Config) *string { return &c.Injection.Container }),
		},
		{
			Name:  "replicas",
			Value: "N",
			Usage: "Also set the replicas, a surging strategy, a disruption budget and a spread. Refused until " +
				"every pod in the cluster is wrapped.",
			shapesManifest: true,
			set:            into(numberBetween(1, 1000), func(c *Config) *int { return &c.Injection.Replicas }),
		},
		{
			Name:  "assume-wrapped",
			Usage: "Do not ask the cluster, as for a first installation.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.Injection.AssumeWrapped }),
		},
		{
			Name:  "entrypoint",
			Value: "JSON",
			Usage: `The image's ENTRYPOINT and CMD, if no registry can be asked: one array, or {"Entrypoint": ` +
				`[...], "Cmd": [...]}. Needs --stop-signal.`,
			shapesManifest: true,
			set:            into(NonEmpty, func(c *Config) *string { return &c.Injection.Entrypoint }),
		},
		choice(Option{
			Name:    "output",
			Short:   "o",
			Default: "yaml",
			Usage:   "The manifests, or a kustomize component that makes the same change.",
		}, []Output{YAML, Kustomize}, func(c *Config) *Output { return &c.Output }),
		{
			Name:           "to",
			Value:          "DIR",
			Usage:          "Where the component goes.",
			shapesManifest: true,
			set:            into(NonEmpty, func(c *Config) *string { return &c.Injection.Dir }),
		},
		{
			Name:  "remove",
			Usage: "Undo it. Refused while that would leave more replicas than there were.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.Injection.Remove }),
		},
	}}
}
