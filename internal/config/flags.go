package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// readArgs finds the subcommand, the flags and the words. urfave/cli reads the flags, and stops
// at each word. Its own subcommands are of no use: they are dispatched even after "--".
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

// readFlags returns what follows them. It also stops at a short flag with its value attached, which urfave/cli does not know.
func (c *Config) readFlags(known []Option, args []string) (rest []string, err error) {
	// urfave/cli shows its own help for any flag of that name, whatever HideHelp says.
	cli.HelpFlag = nil
	app := &cli.App{
		Name: "leaderexec", HideHelp: true, Writer: io.Discard, ErrWriter: io.Discard, ExitErrHandler: func(*cli.Context, error) {},
		Action: func(ctx *cli.Context) error { rest = ctx.Args().Slice(); return nil },
		OnUsageError: func(_ *cli.Context, err error, _ bool) error {
			_, name, _ := strings.Cut(err.Error(), ": -")
			o, found := find(known, name)
			if found {
				return needsValue(o)
			} else if !strings.HasPrefix(err.Error(), "flag provided but not defined") {
				return err
			}
			at := slices.IndexFunc(args, func(arg string) bool { return flagName(arg) == name })
			if short, found := find(known, args[at][1:2]); found && short.Value != "" && !meansLongFlag(name, known) {
				rest = args[at:]
				return nil
			}
			if second, joined := strings.CutPrefix(name, "q"); joined && (second == "n" || second == "c") {
				return fmt.Errorf("short flags cannot be joined; write -q -%s", second)
			}
			return c.unknownFlag(name)
		},
	}
	var slip error
	for _, o := range known {
		for _, name := range []string{o.Name, o.Short} {
			// urfave/cli's time grows with the square of its flags, so it gets only those in use.
			inUse := name != "" && slices.ContainsFunc(args, func(arg string) bool { return flagName(arg) == name })
			if !inUse || slices.ContainsFunc(app.Flags, func(f cli.Flag) bool { return f.Names()[0] == name }) {
				continue
			}
			app.Flags = append(app.Flags, &cli.GenericFlag{Name: name, Value: flagValue{isSwitch: o.Value == "", set: func(text string) {
				apart := followsFlag(args, name, text)
				if apart && o.Value != "" && isFlagOrEnd(known, text) {
					slip = cmp.Or(slip, needsValue(o))
				}
				if o.Name == "command" && c.has("command") && c.given["command"].text != text {
					slip = errors.New(`--command is given twice; join the lines with "&&"`)
				}
				if o.Name == "lease" && c.has("lease") {
					text = c.given["lease"].text + "," + text
				} else if o.Name == "filename" && c.has("filename") {
					text = c.given["filename"].text + fileSeparator + text
				}
				c.given[o.Name] = source{text: text, name: "--" + o.Name, isFlag: true, shortAndApart: apart && name == o.Short}
			}}})
		}
	}
	err = app.Run(append([]string{app.Name}, args...))
	return rest, cmp.Or(slip, err)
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
			return c.unknownFlag(name)
		}
	}
	return nil
}
