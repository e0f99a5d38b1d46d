// Package help makes the help text and the completion scripts from the definitions of the flags.
package help

import (
	"fmt"
	"strings"

	"leaderexec/internal/config"
)

const helpWidth = 100

// A definition is a term and its meaning, as help and the manual page list them.
type definition struct{ term, meaning string }

// A section is a titled list of definitions.
type section struct {
	title string
	rows  []definition
}

const conventions = `Each flag has a variable, such as LEADEREXEC_LEASE_DURATION; the flag wins. D is a duration:
1m30s, 2d12h, 1w, or bare seconds. CMD is a JSON array of words, an http or https URL to fetch,
or else a string for "sh -c".`

func define(o config.Option) definition {
	term := strings.TrimSpace("--" + o.Name + " " + o.Value)
	if o.Short != "" {
		term = "-" + o.Short + ", " + term
	}
	if o.Default != "" {
		return definition{term, o.Usage + " Default: " + o.Default + "."}
	}
	return definition{term, o.Usage}
}

// sections lists everything that the help of a command defines.
func sections(c *config.Command) []section {
	var all []section
	if c.Name == config.Run {
		listed := section{title: "Subcommands"}
		for _, sub := range config.Subcommands() {
			listed.rows = append(listed.rows, definition{strings.TrimSpace(string(sub.Name) + " " + sub.Operands), sub.Summary + "."})
		}
		all = append(all, listed)
	}
	groups := c.Groups
	if c.WritesManifests() {
		groups = groups[:1] // The rest are the run's.
	}
	for _, g := range groups {
		listed := section{title: g.Title}
		for _, o := range g.Options {
			listed.rows = append(listed.rows, define(o))
		}
		all = append(all, listed)
	}
	if c.Name != config.Run {
		return all
	}
	return append(all, section{"Other", []definition{
		{"-h, --help", "Show the flags that most people need, or all this. After a subcommand, both show its help."},
		{"--version", "Show the version."},
	}}, section{"Variables for the job and hooks", []definition{
		{"LEADER_LEASE", "The Lease's name, in its valid form; for a set, the names in order, joined by commas."},
		{"LEADER_NAMESPACE", "Its namespace."},
		{"LEADER_IDENTITY", "This candidate's identity."},
		{"LEADER_FENCING_TOKEN", "A decimal number that grows with every term. A --warm job reads it from LEADER_FD."},
		{"LEADER_SLOT", "With --slots: which one, from 0."},
		{"LEADER_PERIOD", "With --once-per or --schedule: the tick, in RFC 3339 and UTC."},
		{"LEADER_PERIOD_LOCAL", "The same tick, with the offset of the schedule's zone."},
		{"LEADER_FD", "For a --warm job: a descriptor that gives the token, and any slot, as one line when it leads. No line means never."},
		{"LEADER_PID", "For hooks and checks that run beside COMMAND: its process ID."},
		{"LEADER_TERMS", "How a leaderexec inside the job recognises the term. Its form is private."},
		{"LEADER_EXIT_CODE", "For --on-stopped: the exit status that this term gives."},
		{"LEADER_REASON", "For --on-stopped: exited, signal, max-run, or a reason for status 75."},
		{"LEADER_HELD", "For --on-stopped: true, or false if a rival may already lead."},
		{"LEADER_HOLDER", "For --on-new-leader: the new holder. That hook gets no token."},
	}}, section{"Exit status", []definition{
		{"COMMAND's, or 128+N", "It ended by itself, or by a forwarded signal."},
		{"75", "leaderexec ended the term: lost, preempted, step-down, unhealthy or hook-failed. Or a run of a key or tick was cut short and would exit 0, work that COMMAND left behind had to be stopped, or --resume found no hold."},
		{"123", "Busy."},
		{"124", "--max-run ran out."},
		{"125", "leaderexec failed, usage errors included."},
		{"126, 127", "COMMAND cannot be run, or is not found."},
	}})
}

// Text is a command's help.
func Text(c *config.Command) string {
	const margin = 28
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
			line := "  " + row.term
			for i, word := range strings.Fields(row.meaning) {
				if i == 0 && len(line) >= margin || len(line)+1+len(word) > helpWidth {
					fmt.Fprintln(&out, line)
					line = ""
				}
				line = fmt.Sprintf("%-*s %s", margin, line, word)
			}
			fmt.Fprintln(&out, line)
		}
	}
	return out.String()
}
