package help

import (
	"fmt"
	"strings"

	"leaderexec/internal/config"
)

// beforeDoubleDash starts every condition, because the words after "--" belong to the job.
const beforeDoubleDash = "not contains -- -- (commandline -opc); and "

func fishCompletion() string {
	var out strings.Builder
	complete := func(condition, arguments string) {
		fmt.Fprintf(&out, "complete -c leaderexec -n %s %s\n", fishQuote(beforeDoubleDash+condition), arguments)
	}
	noSubcommand := "not __fish_seen_subcommand_from " + spaced(subcommandNames())
	for _, sub := range config.Subcommands() {
		complete(noSubcommand, fmt.Sprintf("-f -a %s -d %s", sub.Name, fishQuote(sub.Summary)))
		afterSubcommand := "__fish_seen_subcommand_from " + string(sub.Name)
		if operands := fixedOperands(sub); operands != nil {
			complete(afterSubcommand, "-f -a "+fishQuote(spaced(operands)))
		}
		for _, option := range sub.Options() {
			complete(afterSubcommand, fishOption(option))
		}
	}
	for _, option := range config.Main(config.Run).Options() {
		complete(noSubcommand, fishOption(option))
	}
	return out.String()
}

// fishOption returns the arguments of fish's "complete" that describe an option.
func fishOption(o config.Option) string {
	arguments := "-l " + o.Name + " -d " + fishQuote(o.Usage)
	if o.Short != "" {
		arguments += " -s " + o.Short
	}
	switch {
	case takesPath(o):
		arguments += " -r -F"
	case !o.IsSwitch():
		arguments += " -x -a " + fishQuote(spaced(o.Choices))
	}
	return arguments
}

func fishQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `\'`) + "'" }
