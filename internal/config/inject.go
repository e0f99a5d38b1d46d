package config

import (
	"errors"
	"strings"
)

// An Injection holds the flags of inject.
type Injection struct {
	// Files is nil if the manifests come from stdin.
	Files []string
	// Workloads is nil if the input has only one that can be meant.
	Workloads                    []string
	Image, Container, Entrypoint string
	// Dir is --to, the directory for a kustomize component.
	Dir string
	// Replicas is 0 if the workload's replicas are to stay as they are.
	Replicas              int
	AssumeWrapped, Remove bool
}

// The formats of inject.
const (
	YAML      Output = "yaml"
	Kustomize Output = "kustomize"
)

// reconcileInjection is reconcile for inject. It does not check the run's flags against each other:
// [ParseForPod] does that later, together with the flags that inject adds.
func (c *Config) reconcileInjection() error {
	if err := untilError(c.checkInjectedFlags, c.checkInjectionFlags); err != nil {
		return err
	}
	c.fillDefaults()
	return nil
}

// checkInjectedFlags rejects the main command's flags that make no sense for a wrapped container.
func (c *Config) checkInjectedFlags() error {
	switch {
	case c.has("command") || len(c.Words) > 0:
		return errors.New("inject takes the command from the manifests, and those from -f or stdin; give it only flags")
	case c.has("crontab") || c.DryRun:
		option, _ := c.firstGiven("crontab", "dry-run")
		return option.errorf("cannot be used in a wrapped workload; remove it")
	case c.hasFlag("store"):
		return errors.New("inject keeps the Lease in the pod's own cluster; leave out --store")
	case c.hasFlag("local"):
		return errors.New("--local would give each pod a lock of its own; leave it out")
	case c.Detach:
		return errors.New("--linger detach does not work in a container, which ends when leaderexec exits; " +
			`use "forever", or leave it out`)
	}
	return nil
}

// checkInjectionFlags rejects inject's own flags that do not go together.
func (c *Config) checkInjectionFlags() error {
	writesComponent := c.Output == Kustomize
	switch {
	case writesComponent && c.Injection.Remove:
		return errors.New("--remove makes no component; take the component out of your kustomization instead")
	case writesComponent != c.has("to"):
		return errors.New("--output kustomize and --to DIR go together; give both or neither")
	case c.Injection.Remove && c.has("replicas"):
		return c.given["remove"].errorf("and %s would stop standing by and scale in one step; apply the replicas first",
			c.Source("replicas"))
	}
	return nil
}

// RunFlags returns the main command's options that were given to inject, as flags for the pod. It
// leaves out the connection options, which say where inject looks the workload up, and the variables
// that inject may merely have inherited from a leaderexec around it.
func (c *Config) RunFlags() []string {
	var flags []string
	for _, group := range runGroups() {
		if group.Title == connectionTitle {
			continue
		}
		for _, option := range group.Options {
			given, isGiven := c.given[option.Name]
			mayBeInherited := group.inherited && !given.isFlag
			if isGiven && !mayBeInherited {
				flags = append(flags, formatFlags(option, given.text)...)
			}
		}
	}
	return flags
}

// formatFlags returns one flag, or for headers one for each.
func formatFlags(option Option, text string) (flags []string) {
	if option.IsSwitch() && normalized(text) == "true" {
		return []string{"--" + option.Name}
	}
	values := []string{text}
	if option.listSeparator == headerSeparator {
		values = strings.Split(strings.TrimSpace(text), headerSeparator)
	}
	for _, value := range values {
		flags = append(flags, "--"+option.Name+"="+strings.TrimSpace(value))
	}
	return flags
}

// ParseForPod parses leaderexec's flags in a container's command. It skips values that the kubelet
// will expand. If partial is set, the flags are not checked against each other, so one that needs
// another is accepted.
func ParseForPod(flags []string, partial bool) (*Config, error) {
	// Like rbac, this reads the flags of a run in some pod, and needs no COMMAND.
	c := newConfig(&Command{Name: RBAC, Groups: runGroups(), takesCommand: true})
	if err := c.readArgs(flags); err != nil {
		return nil, err
	}
	if err := c.applyOptions(nil); err != nil {
		return c, err
	}
	if partial {
		return c, nil
	}
	return c, c.reconcile()
}
