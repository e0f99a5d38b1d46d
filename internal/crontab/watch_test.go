package crontab

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAChangeCountsOnceTheFileIsStable(t *testing.T) {
	file := &File{Path: filepath.Join(t.TempDir(), "crontab")}
	write := func(text string) {
		t.Helper()
		if err := os.WriteFile(file.Path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	check := func(when string, want bool) {
		t.Helper()
		if got := file.PollForStableChange(); got != want {
			t.Errorf("%s: got %v, want %v", when, got, want)
		}
	}

	if file.MarkAsRead() {
		t.Error("a missing file passes for a regular one")
	}
	check("while missing", false)
	write("@daily")
	check("half written", false)
	write("@daily backup\n")
	check("just completed", false)
	check("unchanged since the last check", true)
	if !file.MarkAsRead() {
		t.Error("the file does not pass for a regular one")
	}
	check("after it was read", false)
}
