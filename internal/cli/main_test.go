package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// runMain calls Main in this process, and returns its exit status and what it wrote.
func runMain(t *testing.T, line string) (status int, stdout, stderr string) {
	t.Helper()
	readStdout := capture(t, &os.Stdout)
	readStderr := capture(t, &os.Stderr)
	status = Main(strings.Fields("leaderexec " + line))
	return status, readStdout(), readStderr()
}

// capture redirects a stream to a file. The returned function restores the stream and reads the file.
func capture(t *testing.T, stream **os.File) func() string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	original := *stream
	*stream = file
	return func() string {
		*stream = original
		file.Close()
		text, err := os.ReadFile(file.Name())
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
}

// A commandCase is a command line, its exit status, and a part of what it writes to each stream.
type commandCase struct {
	line           string
	status         int
	stdout, stderr string
}

func checkCommands(t *testing.T, cases []commandCase) {
	t.Helper()
	for _, tt := range cases {
		status, stdout, stderr := runMain(t, tt.line)
		if status != tt.status || !strings.Contains(stdout, tt.stdout) || !strings.Contains(stderr, tt.stderr) {
			t.Errorf("%s: got status %d, stdout %q, stderr %q; want %+v", tt.line, status, stdout, stderr, tt)
		}
	}
}

func TestAsExitError(t *testing.T) {
	cause := errors.New("cause")
	for _, tt := range []struct {
		err  error
		want exitError
	}{
		{nil, exitError{status: 0}},
		{failWith(3, nil), exitError{status: 0}},
		{cause, exitError{status: 125, cause: cause}},
		{failWith(3, cause), exitError{status: 3, cause: cause}},
		{fmt.Errorf("wrapped: %w", exitError{status: 143}), exitError{status: 143}},
	} {
		if got := asExitError(tt.err); got != tt.want {
			t.Errorf("asExitError(%v) = %v, want %v", tt.err, got, tt.want)
		}
	}
}

func TestCommandsThatNeedNoStore(t *testing.T) {
	crontab := filepath.Join(t.TempDir(), "crontab")
	text := "# name: one\n@daily true\nLEADEREXEC_EVENTS=true\n# name: two\n@daily true\n"
	if err := os.WriteFile(crontab, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	checkCommands(t, []commandCase{
		{line: "-h", stdout: "lists every flag"},
		{line: "status -h", stdout: "leaderexec status [flags] [NAME]"},
		{line: "--version", stdout: "leaderexec "},
		{line: "--no-such-flag", status: 125, stderr: "unknown flag"},
		{line: "completion csh", status: 125, stderr: "choose from bash"},
		{line: "rbac", status: 125, stderr: "give --lease"},
		{line: "rbac --local dir --lease a", status: 125, stderr: "needs no Role"},
		{line: "rbac -- /bin/backup", stdout: "- backup\n"},
		{line: "rbac --allow status", stdout: "- list\n"},
		{line: "rbac --lease a --label-pod k=v", stdout: "- pods\n", stderr: "change the labels of every pod"},
		{line: "rbac --lease a --crontab " + crontab, stdout: "- a-one\n  - a-two\n"},
		{line: "rbac --lease a --crontab " + crontab, stdout: "- events\n"},
		{line: "rbac --lease a --crontab " + os.DevNull, status: 125, stderr: "has no jobs"},
	})
}

// Each line sees the Leases that the lines above it have left.
func TestOperatorCommands(t *testing.T) {
	t.Setenv("LEADEREXEC_LOCAL", filepath.Join(t.TempDir(), "locks"))
	checkCommands(t, []commandCase{
		{line: "status", stderr: "does not exist"},
		{line: "status --check", status: 125, stderr: "does not exist"},
		{line: "status --succeeded-within 1h", status: 125, stderr: "needs the name of a Lease"},
		{line: "pause bad!name", status: 125, stderr: "not a valid name"},

		{line: "pause cron-backup", stderr: "nothing is running"},
		{line: "status", stdout: "cron-backup"},
		{line: "status cron-backup --succeeded-within 1h", status: 1},
		{line: "prune cron-backup", status: 1, stderr: "was not deleted, because"},

		// A part of an existing name is probably a mistake.
		{line: "pause backup", status: 125, stderr: "such as cron-backup"},
		{line: "unpause cron", status: 125, stderr: "such as cron-backup"},
		{line: "step-down backup", stderr: "such as cron-backup"},
		{line: "unpause other", stderr: "there is no Lease"},

		{line: "unpause cron-backup", stderr: "no longer paused"},
		{line: "unpause cron-backup", stderr: "was not paused"},
		{line: "step-down cron-backup", stderr: "nobody holds"},
		{line: "forget cron-backup v1", stderr: "has no key"},
		{line: "status --check -o json", stdout: "[]"},
		{line: "prune --older-than 1d", stderr: "deleted 0 of the 1"},
		{line: "prune cron-backup --dry-run", stdout: "cron-backup\n", stderr: "would delete 1"},
		{line: "prune cron-backup", stdout: "cron-backup\n", stderr: "deleted 1"},
		{line: "status", stderr: "no Leases in namespace"},
	})
}
