package config

import (
	"errors"
	"fmt"
	"strings"
)

// Parse reads a command line, including the program's name, and the environment. Even with an error
// it returns a Config, whose logging options say how to print that error.
//
// It works in three steps. readArgs collects the text of each flag, applyOptions adds variables and
// defaults and parses each value, and reconcile checks the options against each other.
func Parse(args []string, env Environment) (*Config, error) {
	c := newConfig(Main(Name(args[0])))
	if c.Command.Name != Run {
		// A stand-in gets all its other settings as flags.
		env = env.only(storeVariable)
	}
	if err := c.readArgs(args[1:]); err != nil {
		return c, fmt.Errorf("%w; see %q", err, c.Command.Title()+" --help")
	}
	c.Help = c.has("help")
	c.Brief = c.given["help"].typedName == "h"
	c.Version = c.has("version")
	if c.Help || c.Version {
		return c, nil
	}
	return c, c.complete(env)
}

func newConfig(command *Command) *Config {
	return &Config{Command: command, Job: Job{given: map[string]source{}}}
}

// complete does all of Parse's work that follows reading the arguments.
func (c *Config) complete(env Environment) error {
	invalidValue := c.applyOptions(env)
	// This error comes first, because the one for an invalid value might quote the URL's password.
	if err := c.checkMisplacedURL(); err != nil {
		return err
	}
	if invalidValue != nil {
		return invalidValue
	}
	if err := checkVariableNames(env); err != nil {
		return err
	}
	if c.Command.Name == Inject {
		return c.reconcileInjection()
	}
	if err := c.useCommandFlag(); err != nil {
		return err
	}
	if err := c.checkWordCount(); err != nil {
		return err
	}
	return c.reconcile()
}

// applyOptions sets each option from its flag, or else its variable, or else its default. It returns
// the first error, but continues after it so that the logging options are set.
func (c *Config) applyOptions(env Environment) error {
	options := c.Command.Options()
	for _, option := range options {
		c.readVariable(option, env)
		c.dropSwitchIfOff(option)
	}
	c.dropOverriddenVariables()
	var firstErr error
	for _, option := range options {
		err := c.applyOption(option)
		if firstErr == nil {
			firstErr = err
		}
	}
	return firstErr
}

// readVariable records an option's variable, unless its flag was given. An empty variable counts as
// unset, except for an option that selects the lock, where it is rejected later.
func (c *Config) readVariable(option Option, env Environment) {
	name := option.variable()
	text, found := env.lookUp(name)
	if !found || c.has(option.Name) {
		return
	}
	variable := source{text: text, name: name}
	if !variable.isBlank() || option.selectsLock {
		c.given[option.Name] = variable
	}
}

// dropSwitchIfOff makes a switch that is set to false count as not given. The exception is inject,
// where such a switch has to override one that an earlier injection added.
func (c *Config) dropSwitchIfOff(option Option) {
	if !option.IsSwitch() || !c.has(option.Name) || c.Command.Name == Inject {
		return
	}
	on, err := parseSwitch(c.given[option.Name].text)
	if err == nil && !on {
		delete(c.given, option.Name)
	}
}

// applyOption parses one option's text, or its default, into its field.
func (c *Config) applyOption(option Option) error {
	given, isGiven := c.given[option.Name]
	if !isGiven {
		if option.Default == "" {
			return nil
		}
		given.text = option.Default
	}
	if c.isLeftToKubelet(option, given.text) {
		if option.Name == "label-pod" {
			// Whatever the label turns out to be, the Role needs the permissions to set it.
			c.PodLabel.Key = given.text
		}
		return nil
	}
	var mangled error
	// --command is exempt because a shell line may well be in quotes.
	if isGiven && option.selectsLock && option.Name != "command" {
		mangled = checkNotMangled(given)
	}
	invalid := option.set(c, given.text)
	switch {
	case mangled != nil:
		return mangled
	case invalid != nil:
		return optionError{source: given, problem: invalid}
	}
	return nil
}

// isLeftToKubelet reports whether a value is meant for a pod's command line and has a $(VARIABLE).
// Such a value cannot be parsed until the kubelet has expanded it.
func (c *Config) isLeftToKubelet(option Option, text string) bool {
	return c.Command.WritesManifests() && !option.shapesManifest && strings.Contains(text, "$(")
}

// checkMisplacedURL rejects a database URL given as COMMAND or as a name, where its password would
// be logged or stored.
func (c *Config) checkMisplacedURL() error {
	misplaced := isDatabaseURL(c.given["lease"].text) || (len(c.Words) > 0 && isDatabaseURL(c.Words[0]))
	if misplaced {
		return errors.New("a database URL was given as a command or a name; give it with --store")
	}
	return nil
}

func isDatabaseURL(text string) bool {
	text = normalized(text)
	return strings.HasPrefix(text, "postgres://") || strings.HasPrefix(text, "postgresql://")
}

// useCommandFlag turns --command into COMMAND. A COMMAND that is given overrides the variable.
func (c *Config) useCommandFlag() error {
	if !c.has("command") {
		return nil
	}
	if len(c.Words) == 0 {
		c.Words = []string{"sh", "-c", c.Line}
		return nil
	}
	if c.hasFlag("command") {
		return errors.New("--command is followed by more words; " +
			"put the whole line in quotes, as one word, and give no other COMMAND")
	}
	c.Line = ""
	delete(c.given, "command")
	return nil
}

// checkWordCount checks that there is a COMMAND, or the right number of operands.
func (c *Config) checkWordCount() error {
	command := c.Command
	commandIsOptional := command.Name == Run && (c.UsesHolds() || c.Crontab != "" || c.DryRun)
	tooFew := len(c.Words) < command.minOperands && !commandIsOptional
	tooMany := !command.takesCommand && len(c.Words) > command.maxOperands
	if !tooFew && !tooMany {
		return nil
	}
	problem := "wrong number of arguments"
	if command.takesCommand {
		problem = "no command to run"
	}
	if tooFew && c.hasFlag("force") {
		problem = "--force takes the holder's name, so the Lease's name is missing"
	}
	return fmt.Errorf("%s; write %q, or see %q", problem, command.Usage(), command.Title()+" --help")
}
