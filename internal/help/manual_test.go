package help

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"leaderexec/internal/config"
)

var update = flag.Bool("update", false, "rewrite the reference and the manual page from the flag definitions")

// documentedCommands returns the main command, followed by the subcommands.
func documentedCommands() []*config.Command {
	return append([]*config.Command{config.Main(config.Run)}, config.Subcommands()...)
}

// reference generates docs/reference/commands.md.
func reference() string {
	out := "# Commands and flags\n\nThis page is generated from `--help`. Subcommands that use Leases also take the " +
		"flags under Connection and Logging.\n"
	seen := map[string]bool{}
	for _, c := range documentedCommands() {
		// A group that several commands share is listed only for the first.
		c.Groups = slices.DeleteFunc(c.Groups, func(g config.Group) bool { return seen[g.Title] })
		for _, g := range c.Groups {
			seen[g.Title] = true
		}
		out += fmt.Sprintf("\n## %s\n\n```text\n%s```\n", c.Title(), Text(c))
	}
	return out
}

// roff escapes text for the manual page.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n", "\n\\&").Replace(text)
}

func roffDefinition(d definition) string {
	return fmt.Sprintf(".TP\n\\fB%s\\fR\n%s\n", roff(d.term), roff(d.meaning))
}

// manualPage generates docs/leaderexec.1.
func manualPage() string {
	root := config.Main(config.Run)
	var out strings.Builder
	fmt.Fprintf(&out, ".TH LEADEREXEC 1\n.SH NAME\nleaderexec \\- %s\n", root.Summary)
	fmt.Fprintf(&out, ".SH SYNOPSIS\n.B leaderexec\n%s\n", roff("[flags] "+root.Operands))
	fmt.Fprintf(&out, ".SH DESCRIPTION\n%s\n.PP\n%s\n", roff(root.Details), roff(conventions))

	// A section that several commands share is listed only for the first.
	seen := map[string]bool{}
	for _, c := range documentedCommands() {
		for _, s := range sections(c) {
			if seen[s.title] {
				continue
			}
			seen[s.title] = true
			title := s.title
			if c.Name != config.Run {
				title = string(c.Name) + ": " + title
			}
			fmt.Fprintf(&out, ".SH %s\n", strings.ToUpper(title))
			for _, row := range s.rows {
				out.WriteString(roffDefinition(row))
			}
		}
	}

	out.WriteString(".SH EXAMPLES\n")
	for line := range strings.SplitSeq(root.Examples, "\n") {
		example, meaning, _ := strings.Cut(strings.TrimSpace(line), "  ")
		out.WriteString(roffDefinition(definition{term: example, meaning: strings.TrimSpace(meaning)}))
	}
	return out.String()
}

func TestTheReferenceIsTheHelp(t *testing.T) {
	generated := map[string]string{
		"../../docs/reference/commands.md": reference(),
		"../../docs/leaderexec.1":          manualPage(),
	}
	for path, want := range generated {
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%s is out of date; run: go test ./internal/help -update", path)
		}
	}
}

func TestTheBriefHelpFitsAScreenAndHasRealFlags(t *testing.T) {
	lines, full := strings.Split(Brief, "\n"), Text(config.Main(config.Run))
	if len(lines) > 24 {
		t.Errorf("it has %d lines", len(lines))
	}
	for _, line := range lines {
		term, _, _ := strings.Cut(strings.TrimSpace(line), "  ")
		if len(line) > 80 || strings.HasPrefix(term, "-") && !strings.Contains(full, "\n  "+term+" ") {
			t.Errorf("too long, or not in --help: %s", line)
		}
	}
}
