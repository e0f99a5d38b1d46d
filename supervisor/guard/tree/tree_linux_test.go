package tree

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// gVisor's children file has every thread of each child, which Linux's does not.
func TestAProcessIsListedOnceIfItsThreadsAreChildrenToo(t *testing.T) {
	var ids []string
	threads, err := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		ids = append(ids, thread.Name())
	}
	path := filepath.Join(t.TempDir(), "children")
	if err := errors.Join(err, os.WriteFile(path, []byte(strings.Join(ids, " ")), 0o600)); err != nil || len(ids) < 2 {
		t.Fatal(ids, err)
	}
	file, err := os.Open(path)
	children := ChildList{file, err}
	defer children.Close()
	members, err := (&Tree{Root: os.Getppid(), Children: children}).Members(func(int) {}, ChildrenOf)
	if err != nil || len(members) != 1 || members[0].PID != os.Getpid() {
		t.Fatalf("the tree has %+v, %v", members, err)
	}
}
