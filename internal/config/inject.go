package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An Injection is what inject is asked to do.
type Injection struct {
	Files                                       []string
	Image, Workload, Container, Entrypoint, Dir string
	// Replicas is 0 if they stay as they are.
	Replicas              int
	AssumeWrapped, Remove bool
}

// The forms of inject's output.
const (
	YAML      Output = "yaml"
	Kustomize Output = "kustomize"
)

// fileSeparator joins the values of a repeated -f. No argument can hold it.
const fileSeparator = "\x00"

func injectGroup() Group {
	files := func(text string) ([]string, error) { return strings.Split(text, fileSeparator), nil }
	return Group{Title: "Injection", Options: []Option{
		{Name: "filename", Short: "f", Value: "FILE", Usage: "Manifests, or a directory of them; may be repeated. Default: stdin.",
			set: into(files, func(s *Config) *[]string { return &s.Injection.Files })},
		{Name: "image", Value: "IMAGE", Usage: "leaderexec's own image, of this release or a later one.",
			set: into(NonEmpty, func(s *Config) *string { return &s.Injection.Image })},
		{Name: "workload", Value: "KIND/NAME", Usage: "Which Deployment, StatefulSet, DaemonSet, Job or CronJob to wrap, if there are several.",
			set: into(NonEmpty, func(s *Config) *string { return &s.Injection.Workload })},
		{Name: "container", Value: "NAME", Usage: "Which container to wrap, if there are several. It may be an init container.",
			set: into(ObjectName, func(s *Config) *string { return &s.Injection.Container })},
		{Name: "replicas", Value: "N", set: into(number(1, 1000), func(s *Config) *int { return &s.Injection.Replicas }),
			Usage: "Also set the replicas, a surging strategy, a disruption budget and a spread. Refused until every pod in the cluster is wrapped."},
		{Name: "assume-wrapped", Usage: "Do not ask the cluster, as for a first installation.",
			set: into(parseSwitch, func(s *Config) *bool { return &s.Injection.AssumeWrapped })},
		{Name: "entrypoint", Value: "JSON", set: into(NonEmpty, func(s *Config) *string { return &s.Injection.Entrypoint }),
			Usage: `The image's ENTRYPOINT and CMD, if no registry can be asked: one array, or {"Entrypoint": [...], "Cmd": [...]}. Needs --stop-signal.`},
		choice(Option{Name: "output", Short: "o", Preset: "yaml", Usage: "The manifests, or a kustomize component that makes the same change."},
			[]Output{YAML, Kustomize}, func(s *Config) *Output { return &s.Output }),
		{Name: "to", Value: "DIR", Usage: "Where the component goes.", set: into(NonEmpty, func(s *Config) *string { return &s.Injection.Dir })},
		{Name: "remove", Usage: "Undo it. Refused while that would leave more replicas than there were.",
			set: into(parseSwitch, func(s *Config) *bool { return &s.Injection.Remove })},
	}}
}

// reconcileInjection leaves the flags of a run to be checked in the pod's command line, beside those that inject chooses.
func (c *Config) reconcileInjection() error {
	switch {
	case c.has("command") || len(c.Words) > 0:
		return errors.New("inject takes the command from the manifests, and those from -f or stdin; give it only flags")
	case c.has("crontab") || c.DryRun:
		return fmt.Errorf("%s is not for a program that is wrapped; leave it out", cmp.Or(c.Source("crontab"), c.Source("dry-run")))
	case c.given["store"].isFlag:
		return errors.New("inject keeps the Lease in the pod's own cluster; leave out --store")
	case c.given["local"].isFlag:
		return errors.New("--local would give each pod a lock of its own; leave it out")
	case c.Detach:
		return errors.New(`--linger detach does not work in a container, which ends when leaderexec exits; use "forever", or leave it out`)
	case c.Output == Kustomize && c.Injection.Remove:
		return errors.New("--remove makes no component; take the component out of your kustomization instead")
	case (c.Output == Kustomize) != c.has("to"):
		return errors.New("--output kustomize and --to DIR go together; give both or neither")
	case c.Injection.Remove && c.has("replicas"):
		return fmt.Errorf("%s and %s would stop standing by and scale in one step; apply the replicas first", c.Source("remove"), c.Source("replicas"))
	}
	c.fillDefaults()
	return nil
}

// RunFlags repeats the options of a run that inject was given. The connection is inject's own, and so are
// the variables that a surrounding leaderexec passes on.
func (c *Config) RunFlags() (flags []string) {
	for _, g := range runGroups() {
		for _, o := range g.Options {
			given, found := c.given[o.Name]
			switch {
			case !found, g.Title == connectionGroup().Title, g.inherited && !given.isFlag:
			case o.Value == "" && folded(given.text) == "true":
				flags = append(flags, "--"+o.Name)
			default:
				flags = append(flags, "--"+o.Name+"="+strings.TrimSpace(given.text))
			}
		}
	}
	return flags
}

// Excludes reports whether a run with this Config could not have the option too.
func (c *Config) Excludes(option string) bool {
	return option == "revision" && len(c.Leases) > 1 || slices.ContainsFunc(contradictions[:], func(pair [2]string) bool {
		return pair[0] == option && c.has(pair[1]) || pair[1] == option && c.has(pair[0])
	})
}

// ParseForPod reads the flags of a container's command. Values that the kubelet will fill in are left unread.
// With partial set, flags that need others are accepted.
func ParseForPod(flags []string, partial bool) (*Config, error) {
	c := &Config{Command: &Command{Name: RBAC, maximum: -1, Groups: runGroups()}, Job: Job{given: map[string]source{}}}
	if err := c.readArgs(flags); err != nil {
		return nil, err
	}
	if err := c.apply(nil); err != nil || partial {
		return c, err
	}
	return c, c.reconcile()
}
