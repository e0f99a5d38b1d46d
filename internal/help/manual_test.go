package help

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"leaderexec/internal/config"
)

var update = flag.Bool("update", false, "rewrite the reference and the manual page from the flag definitions")

func reference() string {
	out := "# Reference\n\nThis page is the output of `--help`. To rewrite it, and [the manual page](leaderexec.1):\n`go test ./internal/help -update`.\n"
	for _, c := range append([]*config.Command{config.Main(config.Run)}, config.Subcommands()...) {
		out += fmt.Sprintf("\n## %s\n\n```text\n%s```\n", c.Title(), Text(c))
	}
	return out
}

func manualPage() string {
	roff := func(text string) string {
		return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n", "\n\\&").Replace(text)
	}
	root := config.Main(config.Run)
	var out strings.Builder
	fmt.Fprintf(&out, ".TH LEADEREXEC 1\n.SH NAME\nleaderexec \\- %s\n.SH SYNOPSIS\n.B leaderexec\n%s\n.SH DESCRIPTION\n%s\n.PP\n%s\n",
		root.Summary, roff("[flags] "+root.Operands), roff(root.Details), roff(conventions))
	list := func(rows []definition) {
		for _, row := range rows {
			fmt.Fprintf(&out, ".TP\n\\fB%s\\fR\n%s\n", roff(row.term), roff(row.meaning))
		}
	}
	seen := map[string]bool{}
	for _, c := range append([]*config.Command{root}, config.Subcommands()...) {
		for _, s := range sections(c) {
			if !seen[s.title] {
				seen[s.title] = true
				fmt.Fprintf(&out, ".SH %s\n", strings.ToUpper(strings.TrimPrefix(string(c.Name)+": "+s.title, ": ")))
				list(s.rows)
			}
		}
	}
	out.WriteString(".SH EXAMPLES\n")
	for line := range strings.SplitSeq(root.Examples, "\n") {
		example, meaning, _ := strings.Cut(strings.TrimSpace(line), "  ")
		list([]definition{{example, strings.TrimSpace(meaning)}})
	}
	return out.String()
}

func TestTheReferenceIsTheHelp(t *testing.T) {
	for path, want := range map[string]string{"../../docs/reference.md": reference(), "../../docs/leaderexec.1": manualPage()} {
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
