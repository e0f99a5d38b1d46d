package testscripts

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"leaderexec/testscripts/rig"
)

// fakePrograms play the user's programs in the manual's examples.
var fakePrograms = map[string]string{
	"server":  `echo "$LEADER_IDENTITY is serving"; exec sleep 600`,
	"migrate": `echo migrating`,
	"backup":  `echo backing up`,
	"deploy":  `echo deploying; exec sleep 600`,
	"notify":  `echo "notify: $*"`,
}

// sessionPages have examples that continue one another.
var sessionPages = []string{"../docs/tutorial.md", "../docs/guides/cron.md"}

func pages() []string {
	return slices.Concat(
		must(filepath.Glob("../*.md")),
		must(filepath.Glob("../docs/*.md")),
		must(filepath.Glob("../docs/*/*.md")),
	)
}

// consoleExamples returns a page's examples, each without its first prompt.
func consoleExamples(page string) []string {
	var examples []string
	for _, block := range regexp.MustCompile("(?s)```console\n\\$ (.*?)```").FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
		examples = append(examples, block[1])
	}
	if slices.Contains(sessionPages, page) {
		return []string{strings.Join(examples, "$ ")}
	}
	return examples
}

// TestTheManual types each console example into a shell. After each command
// it waits for the lines shown below it, in which "…" stands for anything.
func TestTheManual(t *testing.T) {
	t.Parallel()
	examples := 0
	for _, page := range pages() {
		for i, example := range consoleExamples(page) {
			examples++
			t.Run(fmt.Sprint(filepath.Base(page), "#", i+1), func(t *testing.T) {
				s := newScene(t)
				s.runSteps(strings.Split(s.withOwnServers(example), "\n$ "))
			})
		}
	}
	if examples < 30 {
		t.Fatalf("found only %d examples", examples)
	}
}

// withOwnServers replaces the manual's database, and its ports.
func (s *scene) withOwnServers(example string) string {
	if url := "postgres://jobs@db.example/locks?sslmode=verify-full"; strings.Contains(example, url) {
		example = strings.ReplaceAll(example, url, strings.TrimPrefix(s.postgresStore(), storeFlag))
	}
	for _, port := range []string{"7001", "7002"} {
		example = strings.ReplaceAll(example, port, rig.FreePort())
	}
	return strings.ReplaceAll(example, "--listen :29090", "--listen 127.0.0.1:0")
}

func (s *scene) runSteps(steps []string) {
	for name, script := range fakePrograms {
		s.write(name, "#!/bin/sh\n"+script+"\n")
	}
	cmd := s.command("bash")
	keyboard := must(cmd.StdinPipe())
	shell := s.launch("shell", cmd)
	must(io.WriteString(keyboard, "PATH=$PWD:$PATH; trap 'jobs -p | xargs -r kill; wait' EXIT\n"))
	defer shell.Wait()
	defer keyboard.Close()
	for i, step := range steps {
		// A command continues past a backslash, and through a here-document.
		command := regexp.MustCompile(`(?s)\A[^\n]*<<'EOF'\n.*?\nEOF|\A(?:[^\n]*\\\n)*[^\n]*`).FindString(step)
		shown, done := len(shell.log()), fmt.Sprintf("step %d gave ", i)
		must(fmt.Fprintf(keyboard, "%s\necho \"%s$?\"\n", command, done))
		shell.awaitLog(done)
		s.wantIn(shell.log(), done+"0\n")
		for line := range strings.Lines(strings.TrimSpace(step[len(command):])) {
			pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")), "…", ".*")
			expected := regexp.MustCompile("(?m)^ *" + strings.ReplaceAll(pattern, " ", " +") + "$")
			s.await(fmt.Sprintf("%q prints %q", command, line), func() bool { return expected.MatchString(shell.log()[shown:]) })
		}
	}
}
