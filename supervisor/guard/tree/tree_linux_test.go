package tree

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// fakeChildList returns a ChildList that has the given text.
func fakeChildList(t *testing.T, text string) ChildList {
	path := filepath.Join(t.TempDir(), "children")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	list := ChildList{file: file, err: err}
	t.Cleanup(list.Close)
	return list
}

// gVisor's list of children has every thread of each child, which Linux's does not.
func TestAProcessIsListedOnceIfItsThreadsAreChildrenToo(t *testing.T) {
	threads, err := os.ReadDir("/proc/self/task")
	if err != nil || len(threads) < 2 {
		t.Fatal(threads, err)
	}
	var ids []string
	for _, thread := range threads {
		ids = append(ids, thread.Name())
	}
	tree := Tree{Root: os.Getppid(), Children: fakeChildList(t, strings.Join(ids, " "))}
	members, err := tree.Members()
	if err != nil || len(members) != 1 || members[0].PID != os.Getpid() {
		t.Fatalf("the tree has %+v, %v", members, err)
	}
}

func TestTopLevelIsNewestFirstWithoutExcludedOrUnsafePIDs(t *testing.T) {
	tree := Tree{
		Children: fakeChildList(t, "0 1 10 11 12 "),
		Excludes: func(pid int) bool { return pid == 11 },
	}
	got, err := tree.TopLevel()
	if want := []int{12, 10}; err != nil || !slices.Equal(got, want) {
		t.Errorf("TopLevel = %v, %v, want %v", got, err, want)
	}
}

func TestSearchTopLevelFallsBackOnTheProcessTable(t *testing.T) {
	tree := Tree{Root: os.Getppid(), Children: NoChildList}
	if got := tree.SearchTopLevel(); !slices.Contains(got, os.Getpid()) {
		t.Errorf("SearchTopLevel = %v, which lacks this process", got)
	}
}

func TestParseStat(t *testing.T) {
	stat := func(name, state, threads string) []byte {
		return []byte("42 (" + name + ") " + state + " 7 8 9 0 -1 0 0 0 0 0 1 2 3 4 20 0 " + threads + " 0 555 0 0")
	}
	for _, tt := range []struct {
		name, state, threads     string
		stopped, zombie, working bool
	}{
		{name: "sleep", state: "S", threads: "1"},
		{name: "a) Z (b", state: "S", threads: "1"},
		{name: "running", state: "R", threads: "1", working: true},
		{name: "disk", state: "D", threads: "1", working: true},
		{name: "suspended", state: "T", threads: "1", stopped: true},
		{name: "dead", state: "Z", threads: "1", zombie: true},
		{name: "threads live", state: "Z", threads: "3"},
	} {
		want := Process{
			PID: 42, Parent: 7, Group: 8, Session: 9, Started: 555, CPU: 100 * time.Millisecond,
			name: tt.name, Stopped: tt.stopped, Zombie: tt.zombie, Working: tt.working,
		}
		if got, ok := parseStat(42, stat(tt.name, tt.state, tt.threads)); !ok || got != want {
			t.Errorf("parseStat = %+v, %v, want %+v", got, ok, want)
		}
	}
	for _, truncated := range []string{"", "42 (sh) S 7 8 9"} {
		if got, ok := parseStat(42, []byte(truncated)); ok {
			t.Errorf("parseStat(%q) = %+v, want false", truncated, got)
		}
	}
}
