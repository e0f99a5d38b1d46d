package local

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"leaderexec/lock/lease"
	"leaderexec/lock/store/storetest"
)

func TestStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		dir := filepath.Join(t.TempDir(), "not", "there", "yet")
		return storetest.Subject{Store: NewStore(dir), Delete: func(name string) error { return os.Remove(filepath.Join(dir, name+suffix)) }}
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAFrozenWriterBlocksNobodyAndThenLoses(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.lease")
	// The first writer stops at the worst moment: after its last check, before its rename.
	err := tryReplace(path, []byte("late"), func() error {
		return replace(t.Context(), path, []byte("prompt"), func() error { return nil })
	})
	if got := string(must(os.ReadFile(path))); !errors.Is(err, errOvertaken) || got != "prompt" {
		t.Errorf("the late writer got %v, and the file has %q", err, got)
	}
	if files := must(os.ReadDir(filepath.Dir(path))); len(files) != 1 {
		t.Errorf("files were left behind: %v", files)
	}
}

func TestAnEditByHandIsAConflict(t *testing.T) {
	store := NewStore(t.TempDir())
	record := must(store.Swap(t.Context(), lease.Record{Name: "job", Spec: lease.Spec{Holder: "alice", Seconds: 15}}))
	path := must(store.path("job"))
	must(0, os.WriteFile(path, []byte(strings.Replace(string(must(os.ReadFile(path))), "alice", "bob", 1)), 0o644))
	if _, err := store.Swap(t.Context(), record); !errors.Is(err, lease.ErrConflict) {
		t.Errorf("got %v", err)
	}
}

func TestANameIsNeverAPath(t *testing.T) {
	for _, name := range []string{"../job", "a/b", "..", "", strings.Repeat("x", 250)} {
		if _, err := NewStore(t.TempDir()).Swap(t.Context(), lease.Record{Name: name}); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

// The sample is a released format: add others beside it, and never change it.
func TestFormat1(t *testing.T) {
	sample := string(must(os.ReadFile("testdata/format1.lease")))
	for name, text := range map[string]string{
		"as written":       sample,
		"saved on Windows": "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"with a newer key": strings.Replace(sample, `"format": 1`, `"format": 2, "future": [1]`, 1),
	} {
		record, err := decode("db", []byte(text))
		want := lease.Spec{Holder: "web-1_k3x9qa", Seconds: 15, Acquired: 1798200000000001, Renewed: 1798200042500000, Transitions: 7}
		if _, current := record.Term(); err != nil || record.Spec != want || record.Version != 1798200042500123 || !current {
			t.Fatalf("%s: %+v, %v", name, record, err)
		}
		if written := string(must(encode(record, record.Version))); name == "as written" && written != sample ||
			strings.Contains(text, "future") != strings.Contains(written, "future") {
			t.Errorf("%s: written back as\n%s", name, written)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/format1.lease")))
	f.Add([]byte(`{"format":1,"version":1,"HOLDERIDENTITY":"x","renewTime":"0000-01-01T00:00:00+23:00","notes":null}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, data []byte) {
		record, err := decode("job", data)
		if err != nil {
			return
		}
		// Whatever can be read can be acquired and released, and reads back as that.
		for _, holder := range []string{"me", ""} {
			record.Spec = lease.Spec{Holder: holder, Seconds: 1, Acquired: 1, Renewed: 2}
			again, err := decode("job", must(encode(record, 5)))
			if err != nil || again.Spec != record.Spec || again.Version != 5 || len(again.Notes) != len(record.Notes) {
				t.Fatalf("wrote %+v, read %+v, %v", record, again, err)
			}
		}
	})
}
