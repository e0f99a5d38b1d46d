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
			Usage: "The output format. wide adds the schedule, standbys, recent terms and revisions. json prints " +
				"an array of objects.",
		}, []Output{Table, Wide, JSON}, func(c *Config) *Output { return &c.Output }),
		allNamespacesOption("List the Leases of all namespaces."),
		{
			Name:  "watch",
			Short: "w",
			Usage: "Keep running, and print a line for each change other than a renewal. With -o json, each line " +
				"is an object.",
			set: into(parseSwitch, func(c *Config) *bool { return &c.Operation.Watch }),
		},
		{
			Name: "check",
			Usage: "Print a line for each Lease that has a problem, such as a dead holder or a failed or overdue " +
				"run, and exit 1 if there are any.",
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
			Usage: "Free the Lease from HOLDER, which has stopped renewing it. First confirm that its job is dead, " +
				"or two copies will run. A waiter's log says on which host, and until when, the job may be running.",
			set: into(NonEmpty, func(c *Config) *string { return &c.Operation.Force }),
		},
		messageOption("A reason, for the holder's log and the Lease's history."),
		waitOption("Stop waiting after D, and exit as busy. The request stays in effect."),
		busyOption(),
	}}
}

func pauseGroup() Group {
	return Group{Title: "The pause", Options: []Option{
		{
			Name:  "for",
			Value: "D",
			Usage: "End the pause after D (at most 366d). Default: it lasts until unpause.",
			set:   into(holdDuration, func(c *Config) *time.Duration { return &c.Operation.For }),
		},
		messageOption("A reason, which waiters and status show."),
		{
			Name:  "now",
			Usage: "Also stop the running job, and wait until it has ended.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.Operation.Now }),
		},
	}}
}

func triggerGroup() Group {
	return Group{Title: "Waiting", Options: []Option{
		waitOption("If no run has started after D, withdraw the request and exit as busy."),
		busyOption(),
	}}
}

func pruneGroup() Group {
	return Group{Title: "Selection", Options: []Option{
		{
			Name:  "older-than",
			Value: "D",
			Usage: "Delete the Leases that have not been used for D.",
			set:   into(ageDuration, func(c *Config) *time.Duration { return &c.Operation.OlderThan }),
		},
		dryRunOption("List the Leases without deleting them."),
	}}
}

func rbacGroup() Group {
	return Group{Title: "Subject", Options: []Option{
		{
			Name:    "service-account",
			Value:   "NAME",
			Default: "default",
			Usage: "The service account that gets the Role. Write NAMESPACE:NAME for one in another " +
				"namespace.",
			shapesManifest: true,
			set:            into(parseAccount, func(c *Config) *Account { return &c.Account }),
		},
		{
			Name:  "allow",
			Value: "SUBCOMMAND,...",
			Usage: "Grant the permissions for these subcommands, such as status,pause,trigger, instead of those " +
				"for a run. Without --lease they apply to every Lease.",
			shapesManifest: true,
			listSeparator:  ",",
			set:            into(parseAllowed, func(c *Config) *[]Name { return &c.Operation.Allow }),
		},
		allNamespacesOption("With --allow status, print a ClusterRole for all namespaces."),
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
			Usage:          "A file or directory of manifests. May be repeated. Default: stdin.",
			shapesManifest: true,
			listSeparator:  fileSeparator,
			set:            into(files, func(c *Config) *[]string { return &c.Injection.Files }),
		},
		{
			Name:           "image",
			Value:          "IMAGE",
			Usage:          "The image that contains leaderexec, of this release or a later one.",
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
			Usage: "Run N replicas, of which one leads. This also sets the rollout strategy, a disruption budget " +
				"and a spread over nodes. It is refused until all of the workload's pods are wrapped.",
			shapesManifest: true,
			set:            into(numberBetween(1, 1000), func(c *Config) *int { return &c.Injection.Replicas }),
		},
		{
			Name:  "assume-wrapped",
			Usage: "Do not check in the cluster that the pods are wrapped. Use this for a first installation.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.Injection.AssumeWrapped }),
		},
		{
			Name:  "entrypoint",
			Value: "JSON",
			Usage: "The ENTRYPOINT and CMD of the program's image, if its registry is unreachable: one array, or " +
				`{"Entrypoint": [...], "Cmd": [...]}. Requires --stop-signal.`,
			shapesManifest: true,
			set:            into(NonEmpty, func(c *Config) *string { return &c.Injection.Entrypoint }),
		},
		choice(Option{
			Name:    "output",
			Short:   "o",
			Default: "yaml",
			Usage:   "Print the manifests, or write a kustomize component that makes the same change.",
		}, []Output{YAML, Kustomize}, func(c *Config) *Output { return &c.Output }),
		{
			Name:           "to",
			Value:          "DIR",
			Usage:          "The directory for the kustomize component.",
			shapesManifest: true,
			set:            into(NonEmpty, func(c *Config) *string { return &c.Injection.Dir }),
		},
		{
			Name:  "remove",
			Usage: "Unwrap the workload. This is refused while it has more replicas than before it was wrapped.",
			set:   into(parseSwitch, func(c *Config) *bool { return &c.Injection.Remove }),
		},
	}}
}
