package local

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/lock/store/storetest"
)

func TestStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		t.Parallel()
		dir := filepath.Join(t.TempDir(), "not", "there", "yet")
		return storetest.Subject{
			Store:  NewStore(dir),
			Delete: func(name string) error { return os.Remove(filepath.Join(dir, name+suffix)) },
		}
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
	err := replaceOnce(path, []byte("late"), func() error {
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
	edited := strings.Replace(string(must(os.ReadFile(path))), "alice", "bob", 1)
	must(0, os.WriteFile(path, []byte(edited), 0o644))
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

// The sample is a released format: add others alongside it, and never change it.
func TestFormat1(t *testing.T) {
	sample := string(must(os.ReadFile("testdata/format1.lease")))
	want := lease.Spec{
		Holder:      "web-1_k3x9qa",
		Seconds:     15,
		Acquired:    1798200000000001,
		Renewed:     1798200042500000,
		Transitions: 7,
	}
	for name, text := range map[string]string{
		"as written":       sample,
		"saved on Windows": "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"with a newer key": strings.Replace(sample, `"format": 1`, `"format": 2, "future": [1]`, 1),
	} {
		record, err := decode("db", []byte(text))
		_, hasTerm := record.Term()
		if err != nil || record.Spec != want || record.Version != 1798200042500123 || !hasTerm {
			t.Fatalf("%s: %+v, %v", name, record, err)
		}
		written := string(must(encode(record, record.Version)))
		changedSample := text == sample && written != sample
		lostUnknownKey := strings.Contains(text, "future") != strings.Contains(written, "future")
		if changedSample || lostUnknownKey {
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
			if err != nil || again.Spec != record.Spec || again.Version != 5 || len(again.Annotations) != len(record.Annotations) {
				t.Fatalf("wrote %+v, read %+v, %v", record, again, err)
			}
		}
	})
}

func TestInvalidFiles(t *testing.T) {
	for name, text := range map[string]string{
		"empty":                  "",
		"no format":              `{"version": 1}`,
		"no version":             `{"format": 1}`,
		"a version beyond int64": `{"format": 1, "version": 9223372036854775808}`,
		"too large":              `{"format": 1, "version": 1}` + strings.Repeat(" ", maxFileSize),
	} {
		if record, err := decode("job", []byte(text)); err == nil {
			t.Errorf("%s: read as %+v", name, record)
		}
	}
}

func TestADamagedFileIsIncurableOnlyAtFirst(t *testing.T) {
	dir := t.TempDir()
	running := NewStore(dir)
	must(running.Get(t.Context(), "job"))
	must(0, os.WriteFile(filepath.Join(dir, "job.lease"), []byte("garbage"), 0o644))
	for store, wantIncurable := range map[*Store]bool{running: false, NewStore(dir): true} {
		_, err := store.Get(t.Context(), "job")
		if !errors.Is(err, lease.ErrRefused) || lease.Incurable(err) != wantIncurable {
			t.Errorf("got %#v, want incurable to be %t", err, wantIncurable)
		}
	}
}

func TestNextVersion(t *testing.T) {
	for _, tt := range []struct {
		current uint64
		clock   int64
		want    uint64
	}{
		{current: 0, clock: 500, want: 500},
		{current: 900, clock: 500, want: 901},
		{current: 0, clock: -500, want: 1},
	} {
		if got := nextVersion(tt.current, time.UnixMicro(tt.clock)); got != tt.want {
			t.Errorf("%+v: got %d", tt, got)
		}
	}
}

func TestRemedies(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "job.lease")
	for errno, want := range map[syscall.Errno]string{
		syscall.ENOSPC:  "is full",
		syscall.EROFS:   "mounted for writing",
		syscall.EMFILE:  "open files",
		syscall.EACCES:  dir + " belongs to",
		syscall.ENOTDIR: useAnotherDirectory,
	} {
		err := withRemedy(&os.PathError{Op: "open", Path: path, Err: errno}, path)
		if !strings.Contains(err.Error(), want) || !errors.Is(err, errno) {
			t.Errorf("%v: got %q, want %q in it", errno, err, want)
		}
	}
}

func TestResolveFollowsLinksAsFarAsThePathExists(t *testing.T) {
	target := must(filepath.EvalSymlinks(t.TempDir()))
	link := filepath.Join(t.TempDir(), "link")
	must(0, os.Symlink(target, link))
	for _, rest := range []string{"", "/not/there"} {
		if got := Resolve(link + rest); got != target+rest {
			t.Errorf("got %s, want %s", got, target+rest)
		}
	}
}

func TestNamespacesAreSubdirectories(t *testing.T) {
	dir := t.TempDir()
	for _, subdirectory := range []string{"", "prod", ".hidden", "lost+found"} {
		must(NewStore(filepath.Join(dir, subdirectory)).Swap(t.Context(), lease.Record{Name: "job"}))
	}
	var got []string
	all := Namespaces{Dir: dir, Default: "default"}
	must(0, all.List(t.Context(), func(r lease.Record) { got = append(got, r.Namespace+"/"+r.Name) }))
	if want := []string{"default/job", "prod/job"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
