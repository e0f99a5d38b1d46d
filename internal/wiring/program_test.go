package wiring

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyALineWithOneProgramIsRunWithExec(t *testing.T) {
	for line, want := range map[string]bool{
		"sleep 1":                  true,
		`sleep "$PAUSE" >out 2>&1`: true,
		"./missing >out":           true,

		"":                 false,
		"sleep 1; sleep 2": false,
		"sleep 1 | cat":    false,
		"sleep 1 && true":  false,
		"sleep 1 &":        false,
		"sleep 1\nsleep 2": false,
		"A=b sleep 1":      false,
		"echo hi":          false,
		"exit 3":           false,
		"exec sleep 1":     false,
		">out sleep 1":     false,
		"$PROGRAM":         false,
	} {
		if _, got := simpleCommand(line); got != want {
			t.Errorf("%q is simple: %v", line, got)
		}
	}
}

func TestFindProgramSearchesLikeAShell(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	t.Setenv("PATH", first+":"+second)
	for path, mode := range map[string]os.FileMode{
		filepath.Join(first, "job"):  0o644,
		filepath.Join(second, "job"): 0o755,
		filepath.Join(first, "data"): 0o644,
	} {
		if err := os.WriteFile(path, nil, mode); err != nil {
			t.Fatal(err)
		}
	}
	for _, tt := range []struct {
		name, path string
		status     int
	}{
		{name: "job", path: filepath.Join(second, "job")},
		{name: "data", status: 126},
		{name: "missing", status: 127},
		{name: first, status: 126},
	} {
		program, status, err := findProgram([]string{tt.name})
		if program.Path != tt.path || status != tt.status || (err != nil) != (tt.status != 0) {
			t.Errorf("%s: got %q, %d, %v", tt.name, program.Path, status, err)
		}
	}
}

func TestCronDirectory(t *testing.T) {
	home := t.TempDir()
	missing := filepath.Join(home, "missing")
	for _, tt := range []struct{ name, crontabHome, userHome, want string }{
		{"the user's home", "", home, home},
		{"the crontab's comes first", home, "/", home},
		{"a user without a home", "", missing, "/"},
		{"a mistake in the crontab", missing, home, ""},
	} {
		got, err := cronDirectory(tt.crontabHome, tt.userHome)
		if got != tt.want || (err != nil) != (tt.want == "") {
			t.Errorf("%s: got %q, %v", tt.name, got, err)
		}
	}
}
