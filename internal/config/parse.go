package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An Environment has NAME=value entries, as from [os.Environ].
type Environment []string

func (env Environment) lookUp(name string) (value string, set bool) {
	for _, entry := range env {
		value, set = strings.CutPrefix(entry, name+"=")
		if set {
			return value, true
		}
	}
	return "", false
}

// A source is an option's text, and the flag or variable that it came from.
type source struct {
	text, name string
	isFlag     bool
	// shortAndApart is set for the form "-n VALUE".
	shortAndApart bool
	// typed is a flag's long or short name.
	typed string
}

// Parse reads a command line, from the program's name on, and the variables. Even
// with an error, the Config holds what could be made of the logging options.
func Parse(args []string, env Environment) (*Config, error) {
	c := &Config{Command: Main(Name(args[0])), Job: Job{given: map[string]source{}}}
	if c.Command.Name != Run {
		// A stand-in is told everything else by flags.
		env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return !strings.HasPrefix(entry, storeVariable+"=") })
	}
	if err := c.readArgs(args[1:]); err != nil {
		return c, fmt.Errorf("%w; see %q", err, c.Command.Title()+" --help")
	}
	c.Help, c.Brief, c.Version = c.has("help"), c.given["help"].typed == "h", c.has("version")
	if c.Help || c.Version {
		return c, nil
	}
	invalid := c.apply(env)
	if err := cmp.Or(c.checkStrayURL(), invalid, checkVariableNames(env)); err != nil {
		return c, err
	}
	if c.Command.Name == Inject {
		return c, c.reconcileInjection()
	}
	if err := c.takeCommandLine(); err != nil {
		return c, err
	}
	return c, cmp.Or(c.countWords(), c.reconcile())
}

// checkStrayURL keeps a password from being shown or stored as COMMAND or a name.
func (c *Config) checkStrayURL() error {
	for _, word := range append([]string{c.given["lease"].text}, c.Words[:min(len(c.Words), 1)]...) {
		if word = folded(word); strings.HasPrefix(word, "postgres://") || strings.HasPrefix(word, "postgresql://") {
			return errors.New("a database's URL stands where a command or a name belongs; give it with --store")
		}
	}
	return nil
}

func (c *Config) countWords() error {
	command, count := c.Command, len(c.Words)
	enough := count >= command.minimum || command.Name == Run && (c.UsesHolds() || c.Crontab != "" || c.DryRun)
	problem := "wrong number of arguments"
	if command.maximum < 0 {
		problem = "no command to run"
	}
	if !enough || command.maximum >= 0 && count > command.maximum {
		return fmt.Errorf("%s; write %q, or see %q", problem, command.Usage(), command.Title()+" --help")
	}
	return nil
}

// takeCommandLine makes COMMAND of --command. A COMMAND that is given overrides the variable.
func (c *Config) takeCommandLine() error {
	switch {
	case !c.has("command"):
	case len(c.Words) == 0:
		c.Words = []string{"sh", "-c", c.Line}
	case c.given["command"].isFlag:
		return errors.New("--command is followed by more words; put the whole line in quotes, as one word, and give no other COMMAND")
	default:
		c.Line = ""
		delete(c.given, "command")
	}
	return nil
}

// shapesManifest lists the flags whose values go into more than a command line.
var shapesManifest = []string{"lease", "slots", "namespace", "service-account", "store", "crontab", "allow", "filename", "entrypoint", "image", "to", "replicas", "workload", "container"}

// apply gives each option its flag, else its variable, else its default.
func (c *Config) apply(env Environment) error {
	options := c.Command.Options()
	for _, o := range options {
		if text, set := env.lookUp(o.variable()); !c.has(o.Name) && (strings.TrimSpace(text) != "" || set && o.picksLock) {
			c.given[o.Name] = source{text: text, name: o.variable()}
		}
		// For inject, a switch that is off replaces one that it has been given before.
		if on, err := parseSwitch(c.given[o.Name].text); o.Value == "" && err == nil && !on && c.Command.Name != Inject {
			delete(c.given, o.Name)
		}
	}
	overrule(c.given)
	var first error
	for _, o := range options {
		given, ok := c.given[o.Name]
		if !ok && o.Preset == "" {
			continue
		} else if !ok {
			given.text = o.Preset
		}
		if c.Command.WritesManifests() && !slices.Contains(shapesManifest, o.Name) && strings.Contains(given.text, "$(") {
			// The line is a manifest's, and the kubelet will fill this in. But any label needs its rights.
			if o.Name == "label-pod" {
				c.PodLabel.Key = given.text
			}
			continue
		}
		if ok && o.picksLock && o.Name != "command" {
			first = cmp.Or(first, checkPick(given))
		}
		if err := o.set(c, given.text); err != nil {
			first = cmp.Or(first, fmt.Errorf("%s %w", given.name, err))
		}
	}
	return first
}
