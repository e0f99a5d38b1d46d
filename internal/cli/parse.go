package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// An environment has NAME=value entries, as from [os.Environ].
type environment []string

func (env environment) lookUp(name string) (value string, set bool) {
	for _, entry := range env {
		if value, set = strings.CutPrefix(entry, name+"="); set {
			return value, true
		}
	}
	return "", false
}

// parse reads a command line and the variables. Even with an error, the
// invocation holds what it could make of the logging options.
func parse(root *Command, subcommands []*Command, args []string, env environment) (*invocation, error) {
	call := &invocation{Command: root, Config: Config{given: map[string]source{}}}
	flags, err := call.split(subcommands, args)
	if err == nil {
		err = call.readFlags(flags)
	}
	switch {
	case err != nil:
		return call, fmt.Errorf("%w; see %q", err, call.Title()+" --help")
	case call.has("help"):
		call.run = printHelp
		return call, nil
	case call.has("version"):
		call.run = printVersion
		return call, nil
	}
	if err := cmp.Or(call.apply(env), checkVariableNames(env)); err != nil {
		return call, err
	}
	if err := call.takeCommandLine(); err != nil {
		return call, err
	}
	if count := len(call.Words); count < call.minimum && (call.Name != "" || !call.UsesHolds()) || call.maximum >= 0 && count > call.maximum {
		problem := "wrong number of arguments"
		if call.maximum < 0 {
			problem = "no command to run"
		}
		return call, fmt.Errorf("%s; write %q, or see %q", problem, call.Title()+" [flags] "+call.Operands, call.Title()+" --help")
	}
	return call, call.reconcile()
}

// takeCommandLine makes COMMAND of --command. A COMMAND that is given overrides the variable.
func (call *invocation) takeCommandLine() error {
	switch given := call.given["command"]; {
	case !call.has("command"):
	case len(call.Words) == 0:
		call.Words = []string{"sh", "-c", call.Line}
	case given.isFlag:
		return errors.New("--command is followed by more words; put the whole line in quotes, as one word")
	default:
		delete(call.given, "command")
	}
	return nil
}

// split finds the subcommand and the words, and returns the flags. urfave/cli
// cannot: it dispatches even after "--", and takes no flags after a word.
func (call *invocation) split(subcommands []*Command, args []string) (flags []string, err error) {
	known := call.Options()
	for _, sub := range subcommands {
		for _, g := range sub.Groups[:min(len(sub.Groups), 1)] {
			known = append(known, g.Options...) // A subcommand's own flags may come before it.
		}
	}
	var flockHabit error
	for i := 0; i < len(args); i++ {
		arg := args[i]
		isFlag := len(arg) > 1 && arg[0] == '-'
		sub := slices.IndexFunc(subcommands, func(c *Command) bool { return c.Name == arg })
		switch {
		case arg == "--":
			call.Words = append(call.Words, args[i+1:]...)
			return flags, nil
		case isFlag:
			name, _, inline := strings.Cut(strings.TrimLeft(arg, "-"), "=")
			if o, found := find(known, name); found && o.Value != "" && !inline {
				if i++; i == len(args) || isFlagOrEnd(known, args[i]) {
					return nil, fmt.Errorf("--%s needs a value, %s", o.Name, o.Value)
				}
				if arg == "-n" {
					flockHabit = checkFlockHabit(args[i])
				}
				arg = "--" + o.Name + "=" + args[i]
			} else if found {
				// One spelling for all, since urfave/cli refuses a flag that is given in two.
				arg = "--" + o.Name + strings.TrimPrefix(strings.TrimLeft(arg, "-"), name)
			} else if o, found := find(known, arg[1:2]); found && o.Value != "" && !meansLongFlag(name, known) {
				arg = "--" + o.Name + "=" + arg[2:] // As in -ojson.
			}
			flags = append(flags, arg)
		case call.Name == "" && arg == "help":
			flags = append(flags, "--help")
		case call.Name == "" && sub >= 0:
			call.Command = subcommands[sub]
		case call.maximum < 0:
			call.Words = args[i:]
			return flags, flockHabit
		default:
			call.Words = append(call.Words, arg)
		}
	}
	needsNoCommand := func(flag string) bool { return strings.HasPrefix(flag, "--hold=") || flag == "--resume" }
	if call.Name == "" && !slices.ContainsFunc(flags, needsNoCommand) {
		return flags, flockHabit
	}
	return flags, nil
}

func find(options []Option, name string) (Option, bool) {
	i := slices.IndexFunc(options, func(o Option) bool { return name != "" && (o.Name == name || o.Short == name) })
	if i < 0 {
		return Option{}, false
	}
	return options[i], true
}

// isFlagOrEnd catches a value that an empty shell variable left out, as in "--once $KEY -- cmd".
func isFlagOrEnd(known []Option, arg string) bool {
	name, long := strings.CutPrefix(arg, "--")
	name, _, _ = strings.Cut(name, "=")
	_, found := find(known, name)
	return arg == "--" || long && found
}

// meansLongFlag tells a mistyped long flag with one dash from a short one with its value attached.
func meansLongFlag(name string, known []Option) bool {
	return likelyMeant(name, optionNames(known), flagHabits) != "" ||
		slices.ContainsFunc(known, func(o Option) bool { return len(name) >= 4 && strings.HasPrefix(o.Name, name[:4]) })
}

// readFlags notes each flag that is given.
func (call *invocation) readFlags(args []string) error {
	flags := []cli.Flag{&cli.BoolFlag{Name: "help", Aliases: []string{"h"}}, &cli.BoolFlag{Name: "version"}}
	all := slices.Clone(flags)
	for _, o := range call.Options() {
		flag := &cli.GenericFlag{Name: o.Name, Value: &flagValue{option: o, given: call.given}}
		// urfave/cli's time grows with the square of its flags, so it gets only those in use.
		if all = append(all, flag); slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--"+o.Name) }) {
			flags = append(flags, flag)
		}
	}
	app := &cli.App{
		Name: call.Title(), Flags: flags, HideHelp: true, Writer: io.Discard, ErrWriter: io.Discard,
		ExitErrHandler: func(*cli.Context, error) {},
		OnUsageError: func(_ *cli.Context, err error, _ bool) error {
			name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
			if !unknown {
				return err
			}
			if _, ofRun := find(runCommand().Options(), name); ofRun {
				return fmt.Errorf("--%s is for running a command; write %q", name, call.Title()+" [flags] "+call.Operands)
			}
			typed := Quoted(strings.Repeat("-", min(len(name), 2)) + name)
			if meant := likelyMeant(name, optionNames(call.Options()), flagHabits); meant != "" {
				return fmt.Errorf("unknown flag %s (did you mean --%s?)", typed, meant)
			}
			if near := cli.SuggestFlag(all, name, true); len(name) > 2 && strings.HasPrefix(near, "--"+name[:2]) {
				return fmt.Errorf("unknown flag %s (did you mean %s?)", typed, near)
			}
			return fmt.Errorf("unknown flag %s", typed)
		},
	}
	// urfave/cli shows its own help for any flag of that name, whatever HideHelp says.
	cli.HelpFlag = nil
	app.Action = func(ctx *cli.Context) error {
		for _, name := range [...]string{"help", "version"} {
			if ctx.Bool(name) {
				call.given[name] = source{}
			}
		}
		return nil
	}
	return app.Run(append([]string{app.Name}, args...))
}

// A flagValue keeps a flag's text, to be parsed along with the variables.
type flagValue struct {
	option Option
	given  map[string]source
}

func (v *flagValue) String() string   { return v.given[v.option.Name].text }
func (v *flagValue) IsBoolFlag() bool { return v.option.Value == "" }

func (v *flagValue) Set(text string) error {
	if earlier, repeated := v.given[v.option.Name]; repeated && v.option.Name == "lease" {
		text = earlier.text + "," + text
	}
	v.given[v.option.Name] = source{text: text, name: "--" + v.option.Name, isFlag: true}
	return nil
}

// apply gives each option its flag, else its variable, else its default.
func (call *invocation) apply(env environment) error {
	options := call.Options()
	for _, o := range options {
		if text, set := env.lookUp(o.variable()); !call.has(o.Name) && (strings.TrimSpace(text) != "" || set && o.picks) {
			call.given[o.Name] = source{text: text, name: o.variable()}
		}
		if on, err := parseSwitch(call.given[o.Name].text); o.Value == "" && err == nil && !on {
			delete(call.given, o.Name)
		}
	}
	overrule(call.given)
	var first error
	for _, o := range options {
		given, ok := call.given[o.Name]
		if !ok && o.Preset == "" {
			continue
		} else if !ok {
			given.text = o.Preset
		}
		if call.Name == "rbac" && !slices.Contains(shapesRole, o.Name) && strings.Contains(given.text, "$(") {
			continue // The line is a manifest's, and the kubelet will fill this in.
		}
		if ok && o.picks && o.Name != "command" {
			first = cmp.Or(first, checkPick(given))
		}
		if err := o.set(&call.Config, given.text); err != nil {
			first = cmp.Or(first, fmt.Errorf("%s %w", given.name, err))
		}
	}
	return first
}
