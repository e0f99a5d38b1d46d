package config

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// readArgs finds the subcommand, the flags and the words. The parser stops at each word.
// urfave/cli's own subcommands are of no use: they are dispatched even after "--".
func (c *Config) readArgs(args []string) error {
	subcommands, known := Subcommands(), slices.Concat(c.Command.Options(), generalOptions)
	for _, sub := range subcommands {
		for _, g := range sub.Groups[:min(len(sub.Groups), 1)] {
			known = append(known, g.Options...) // A subcommand's own flags may come before it.
		}
	}
	for len(args) > 0 {
		rest, err := c.readFlags(known, args)
		if err != nil {
			return err
		}
		if read := args[:len(args)-len(rest)]; len(read) > 0 && read[len(read)-1] == "--" {
			c.Words = append(c.Words, rest...)
			return c.checkFlagsBelong()
		}
		if len(rest) == 0 {
			break
		}
		word := rest[0]
		sub := slices.IndexFunc(subcommands, func(sub *Command) bool { return sub.Name == Name(word) })
		args = rest[1:]
		switch {
		case len(word) > 1 && word[0] == '-':
			args = slices.Concat([]string{word[:2] + "=" + word[2:]}, args) // As in -ojson.
		case c.Command.Name == Run && word == "help":
			c.given["help"] = source{}
		case c.Command.Name == Run && sub >= 0:
			c.Command = subcommands[sub]
		case isValueOfSwitch(rest):
			return fmt.Errorf(`%s would be run as the command; give a switch its value with "=", as in --no-wait=%s`, Quoted(word), folded(word))
		case c.Command.maximum < 0:
			c.Words, args = rest, nil
		default:
			c.Words = append(c.Words, word)
		}
	}
	return cmp.Or(c.checkFlockHabit(), c.checkFlagsBelong())
}

// isValueOfSwitch catches "--no-wait true -- cmd", which would run true and succeed.
func isValueOfSwitch(words []string) bool {
	return (folded(words[0]) == "true" || folded(words[0]) == "false") && slices.Contains(words, "--")
}

// generalOptions go with every command, and have no variable.
var generalOptions = []Option{{Name: "help", Short: "h"}, {Name: "version"}}

// readFlags returns what follows them. It does without a cli.App: the templates of its help
// keep the linker from dropping any unused method, which costs every run 2 MiB of memory.
func (c *Config) readFlags(known []Option, args []string) (rest []string, slip error) {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for _, o := range known {
		for _, name := range []string{o.Name, o.Short} {
			// Defining only those in use saves time at every start.
			if name == "" || set.Lookup(name) != nil || !slices.ContainsFunc(args, func(arg string) bool { return flagName(arg) == name }) {
				continue
			}
			value := flagValue{isSwitch: o.Value == "", set: func(text string) {
				apart := followsFlag(args, name, text)
				if apart && o.Value != "" && isFlagOrEnd(known, text) {
					slip = cmp.Or(slip, needsValue(o))
				}
				slip = cmp.Or(slip, c.give(o, source{text: text, name: "--" + o.Name, typed: name, isFlag: true, shortAndApart: apart && name == o.Short}))
			}}
			_ = (&cli.GenericFlag{Name: name, Value: value}).Apply(set) // Only a variable could fail it.
		}
	}
	err := set.Parse(args)
	if rest = set.Args(); err != nil {
		rest, err = c.explainUsage(err, known, args)
	}
	return rest, cmp.Or(slip, err)
}

// give notes a flag. Of one that is repeated, the last counts, unless it makes a list.
func (c *Config) give(o Option, given source) error {
	switch earlier, repeated := c.given[o.Name]; {
	case !repeated:
	case o.Name == "command" && earlier.text != given.text:
		return errors.New(`--command is given twice; join the lines with "&&"`)
	case o.Name == "lease", o.Name == "allow":
		given.text = earlier.text + "," + given.text
	case o.Name == "filename":
		given.text = earlier.text + fileSeparator + given.text
	}
	c.given[o.Name] = given
	return nil
}

// explainUsage words the parser's error. For a short flag with its value attached, it returns the arguments from there on instead.
func (c *Config) explainUsage(err error, known []Option, args []string) (rest []string, _ error) {
	_, name, _ := strings.Cut(err.Error(), ": -")
	if o, found := find(known, name); found {
		return nil, needsValue(o)
	} else if !strings.HasPrefix(err.Error(), "flag provided but not defined") {
		return nil, err
	}
	at := slices.IndexFunc(args, func(arg string) bool { return flagName(arg) == name })
	if short, found := find(known, args[at][1:2]); found && short.Value != "" && !meansLongFlag(name, known) {
		return args[at:], nil
	}
	if second, joined := strings.CutPrefix(name, "q"); joined && (second == "n" || second == "c") {
		return nil, fmt.Errorf("short flags cannot be joined; write -q -%s", second)
	}
	return nil, c.unknownFlag(name)
}

// A flagValue passes on a flag's text, to be parsed along with the variables.
type flagValue struct {
	isSwitch bool
	set      func(string)
}

func (v flagValue) String() string        { return "" }
func (v flagValue) IsBoolFlag() bool      { return v.isSwitch }
func (v flagValue) Set(text string) error { v.set(text); return nil }

// flagName is empty for a word that is no flag.
func flagName(arg string) string {
	name, isFlag := strings.CutPrefix(arg, "-")
	if !isFlag {
		return ""
	}
	name, _, _ = strings.Cut(strings.TrimPrefix(name, "-"), "=")
	return name
}

// followsFlag reports whether the flag has its value as a word of its own.
func followsFlag(args []string, name, value string) bool {
	for i := 1; i < len(args); i++ {
		if args[i] == value && strings.TrimLeft(args[i-1], "-") == name {
			return true
		}
	}
	return false
}

func find(options []Option, name string) (Option, bool) {
	i := slices.IndexFunc(options, func(o Option) bool { return name != "" && (o.Name == name || o.Short == name) })
	if i < 0 {
		return Option{}, false
	}
	return options[i], true
}

func needsValue(o Option) error { return fmt.Errorf("--%s needs a value, %s", o.Name, o.Value) }

// isFlagOrEnd catches a value that an empty shell variable left out, as in "--once $KEY -- cmd".
func isFlagOrEnd(known []Option, arg string) bool {
	_, found := find(known, flagName(arg))
	return arg == "--" || found && strings.HasPrefix(arg, "--")
}

// checkFlagsBelong refuses a flag of another command.
func (c *Config) checkFlagsBelong() error {
	own := slices.Concat(c.Command.Options(), generalOptions)
	for _, name := range slices.Sorted(maps.Keys(c.given)) {
		if _, found := find(own, name); !found {
			return c.unknownFlag(cmp.Or(c.given[name].typed, name))
		}
	}
	return nil
}
