// Package help generates the help text and the shell completion scripts from the options in package
// config. Its tests generate docs/reference/commands.md and the manual page too. Read help.go first.
package help

import (
	"fmt"
	"strings"

	"leaderexec/internal/config"
)

const (
	// width is the longest line of a list of definitions.
	width = 100
	// termWidth is the width of such a list's first column.
	termWidth = 28
)

// A definition is a term and its meaning, such as a flag and what it does.
type definition struct{ term, meaning string }

// A section is a list of definitions with a title.
type section struct {
	title string
	rows  []definition
}

// Text returns what --help prints for a command.
func Text(c *config.Command) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s.\n\nExamples:\n%s\n\nUsage:\n  %s\n", c.Summary, c.Examples, c.Usage())
	if c.Details != "" {
		fmt.Fprintf(&out, "\n%s\n", c.Details)
	}
	if c.Name == config.Run {
		fmt.Fprintf(&out, "\n%s\n", conventions)
	}
	for _, s := range sections(c) {
		fmt.Fprintf(&out, "\n%s:\n", s.title)
		for _, row := range s.rows {
			writeDefinition(&out, row)
		}
	}
	return out.String()
}

// writeDefinition writes the term, and the meaning wrapped in a second column.
func writeDefinition(out *strings.Builder, d definition) {
	line := "  " + d.term
	for i, word := range strings.Fields(d.meaning) {
		termFillsColumn := i == 0 && len(line) >= termWidth
		lineIsFull := len(line)+len(" ")+len(word) > width
		if termFillsColumn || lineIsFull {
			fmt.Fprintln(out, line)
			line = ""
		}
		line = fmt.Sprintf("%-*s %s", termWidth, line, word)
	}
	fmt.Fprintln(out, line)
}

// sections returns all the lists in a command's help.
func sections(c *config.Command) []section {
	if c.WritesManifests() {
		// Its other groups are the main command's, and are described there.
		return optionSections(c.Groups[:1])
	}
	if c.Name != config.Run {
		return optionSections(c.Groups)
	}
	all := []section{subcommandSection()}
	all = append(all, optionSections(c.Groups)...)
	return append(all,
		section{title: "Other", rows: generalFlags},
		section{title: "Variables for the job and hooks", rows: jobVariables},
		section{title: "Exit status", rows: exitStatuses},
	)
}

func subcommandSection() section {
	s := section{title: "Subcommands"}
	for _, sub := range config.Subcommands() {
		synopsis := strings.TrimSpace(string(sub.Name) + " " + sub.Operands)
		s.rows = append(s.rows, definition{term: synopsis, meaning: sub.Summary + "."})
	}
	return s
}

func optionSections(groups []config.Group) []section {
	var all []section
	for _, group := range groups {
		s := section{title: group.Title}
		for _, option := range group.Options {
			s.rows = append(s.rows, defineOption(option))
		}
		all = append(all, s)
	}
	return all
}

func defineOption(o config.Option) definition {
	d := definition{term: strings.TrimSpace("--" + o.Name + " " + o.Value), meaning: o.Usage}
	if o.Short != "" {
		d.term = "-" + o.Short + ", " + d.term
	}
	if o.Default != "" {
		d.meaning += " Default: " + o.Default + "."
	}
	return d
}
