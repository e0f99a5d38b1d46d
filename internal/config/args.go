package config

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// This file splits the command line into a subcommand, flags and words. Values are parsed later.

// generalOptions are accepted by every command, and have no variable.
var generalOptions = []Option{{Name: "help", Short: "h"}, {Name: "version"}}

// readArgs sets c.Command, c.Words and c.given. The flag parser stops at each word that is not a
// flag, so it is called in a loop. urfave/cli's own subcommands are of no use here, because it
// dispatches them even after "--".
func (c *Config) readArgs(args []string) error {
	subcommands := Subcommands()
	known := knownOptions(c.Command, subcommands)
	for len(args) > 0 {
		rest, err := c.readFlags(known, args)
		if err != nil {
			return err
		}
		consumed := len(args) - len(rest)
		if consumed > 0 && args[consumed-1] == "--" {
			c.Words = append(c.Words, rest...)
			return c.checkFlagsBelong()
		}
		if len(rest) == 0 {
			break
		}
		args, err = c.readWord(rest, subcommands)
		if err != nil {
			return err
		}
	}
	if err := c.checkFlockHabit(); err != nil {
		return err
	}
	return c.checkFlagsBelong()
}

// knownOptions includes every subcommand's own flags, since they may come before its name.
func knownOptions(command *Command, subcommands []*Command) []Option {
	known := slices.Concat(command.Options(), generalOptions)
	for _, sub := range subcommands {
		if len(sub.Groups) > 0 {
			known = append(known, sub.Groups[0].Options...)
		}
	}
	return known
}

// readWord handles args[0], at which the flag parser stopped. It returns what is left to read.
func (c *Config) readWord(args []string, subcommands []*Command) (rest []string, err error) {
	word, rest := args[0], args[1:]
	if len(word) > 1 && word[0] == '-' {
		// A short flag with its value attached: have -ojson read again as -o=json.
		return slices.Concat([]string{word[:2] + "=" + word[2:]}, rest), nil
	}
	if c.Command.Name == Run {
		if word == "help" {
			c.given["help"] = source{}
			return rest, nil
		}
		if i := slices.IndexFunc(subcommands, func(sub *Command) bool { return sub.Name == Name(word) }); i >= 0 {
			c.Command = subcommands[i]
			return rest, nil
		}
	}
	// "--no-wait true -- cmd" would otherwise run the program "true", and succeed.
	if isBoolean(word) && slices.Contains(args, "--") {
		return nil, fmt.Errorf(`%s would be run as the command; give a switch its value with "=", as in --no-wait=%s`,
			Quoted(word), normalized(word))
	}
	if c.Command.takesCommand {
		c.Words = args
		return nil, nil
	}
	c.Words = append(c.Words, word)
	return rest, nil
}

// readFlags records the flags at the start of args, and returns the arguments that follow them.
//
// It uses no cli.App, because the templates of an App's help keep the linker from dropping any
// unused method. That would cost every run 2 MiB of memory.
func (c *Config) readFlags(known []Option, args []string) (rest []string, err error) {
	reader := &flagReader{config: c, known: known, args: args}
	set := reader.newFlagSet()
	parseErr := set.Parse(args)
	if reader.err != nil {
		return nil, reader.err
	}
	if parseErr != nil {
		return reader.handleParseError(parseErr)
	}
	return set.Args(), nil
}

// A flagReader holds the state of one call of readFlags.
type flagReader struct {
	config *Config
	known  []Option
	args   []string
	// err is the first error from record. The flag package would reword it and quote the value.
	err error
}

// newFlagSet defines only the flags that occur in the arguments, which saves time at every start.
func (r *flagReader) newFlagSet() *flag.FlagSet {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for _, option := range r.known {
		for _, name := range []string{option.Name, option.Short} {
			if name == "" || set.Lookup(name) != nil || r.indexOf(name) < 0 {
				continue
			}
			definition := cli.GenericFlag{Name: name, Value: flagValue{reader: r, option: option, name: name}}
			_ = definition.Apply(set) // It can fail only for a flag that reads a variable itself.
		}
	}
	return set
}

// indexOf returns the position of the first argument that is the named flag, or -1.
func (r *flagReader) indexOf(name string) int {
	return slices.IndexFunc(r.args, func(arg string) bool { return flagName(arg) == name })
}

// record stores the text of one flag, which was given under typedName.
func (r *flagReader) record(option Option, typedName, text string) error {
	separate := r.isSeparateValue(typedName, text)
	// In "--once $KEY -- cmd" with an empty KEY, the parser takes "--" for the value.
	if separate && !option.IsSwitch() && r.isLongFlagOrEnd(text) {
		return missingValueError(option)
	}
	if earlier, repeated := r.config.given[option.Name]; repeated {
		if option.Name == "command" && earlier.text != text {
			return errors.New(`--command is given twice; join the lines with "&&"`)
		}
		// Someone who names two destinations expects both, and would not notice that one gets nothing.
		if (option.Name == "on-failure" || option.Name == "ping") && earlier.text != text {
			return fmt.Errorf("--%s is given twice, but takes one destination; "+
				"for several, give --on-failure a script that reports to each", option.Name)
		}
		if option.listSeparator != "" {
			text = earlier.text + option.listSeparator + text
		}
	}
	r.config.given[option.Name] = source{
		text:                   text,
		name:                   "--" + option.Name,
		isFlag:                 true,
		typedName:              typedName,
		shortWithSeparateValue: separate && typedName == option.Short,
	}
	return nil
}

// isSeparateValue reports whether a flag was written as "--name value" rather than "--name=value".
func (r *flagReader) isSeparateValue(name, value string) bool {
	for i := 1; i < len(r.args); i++ {
		if r.args[i] == value && strings.TrimLeft(r.args[i-1], "-") == name {
			return true
		}
	}
	return false
}

// isLongFlagOrEnd reports whether arg is "--", or one of our flags with two dashes.
func (r *flagReader) isLongFlagOrEnd(arg string) bool {
	_, isKnown := findOption(r.known, flagName(arg))
	return arg == "--" || (isKnown && strings.HasPrefix(arg, "--"))
}

// handleParseError rewords an error of the flag package. If the cause is a short flag with its value
// attached, such as -ojson, it returns the arguments from that flag on, and no error.
func (r *flagReader) handleParseError(parseErr error) (rest []string, err error) {
	name, undefined := decodeFlagError(parseErr)
	if option, found := findOption(r.known, name); found {
		return nil, missingValueError(option)
	}
	if !undefined {
		return nil, parseErr
	}
	at := r.indexOf(name)
	short, startsWithShort := findOption(r.known, r.args[at][1:2])
	if startsWithShort && !short.IsSwitch() && !resemblesLongFlag(name, r.known) {
		return r.args[at:], nil
	}
	if name == "qn" || name == "qc" {
		return nil, fmt.Errorf("short flags cannot be joined; write -q -%s", name[1:])
	}
	return nil, r.config.unknownFlagError(name)
}

// decodeFlagError returns the flag that an error of the flag package is about, and whether the
// problem is that it is not defined. That package has no typed errors, so this reads the message.
func decodeFlagError(err error) (name string, undefined bool) {
	problem, name, _ := strings.Cut(err.Error(), ": -")
	return name, problem == "flag provided but not defined"
}

// A flagValue is a [flag.Value] that only records its text, to be parsed along with the variables.
type flagValue struct {
	reader *flagReader
	option Option
	// name is the option's long or short name.
	name string
}

func (v flagValue) String() string { return "" }

func (v flagValue) IsBoolFlag() bool { return v.option.IsSwitch() }

func (v flagValue) Set(text string) error {
	err := v.reader.record(v.option, v.name, text)
	if v.reader.err == nil {
		v.reader.err = err
	}
	return nil
}

// flagName returns "name" for -name, --name or --name=value, and "" for a word that is not a flag.
func flagName(arg string) string {
	name, isFlag := strings.CutPrefix(arg, "-")
	if !isFlag {
		return ""
	}
	name, _, _ = strings.Cut(strings.TrimPrefix(name, "-"), "=")
	return name
}

func missingValueError(option Option) error {
	return fmt.Errorf("--%s needs a value, %s", option.Name, option.Value)
}

// checkFlagsBelong rejects a flag that only another command accepts.
func (c *Config) checkFlagsBelong() error {
	accepted := slices.Concat(c.Command.Options(), generalOptions)
	for _, name := range slices.Sorted(maps.Keys(c.given)) {
		if _, found := findOption(accepted, name); !found {
			return c.unknownFlagError(c.given[name].typedName)
		}
	}
	return nil
}
