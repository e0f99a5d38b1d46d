package local

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	draftSuffix = ".draft"
	readySuffix = ".ready"
)

// errOvertaken means that a rival writer removed our file, and we may try again.
var errOvertaken = errors.New("overtaken")

// replace atomically and durably puts data at path, provided that check passes
// and nobody replaces the file after it.
//
// It takes no lock, because a process frozen while holding one would stop every
// election for good. A writer announces its file, removes every other announced
// file, checks, and renames its own into place. Of two writers, at least one
// sees the other's announcement: either it removes it, and that rename fails,
// or the rename came first, and the check fails.
//
// Nil data removes the file. The announcement is then a directory, and the file is renamed into that.
func replace(ctx context.Context, path string, data []byte, check func() error) error {
	for try := 1; ; try++ {
		if err := check(); err != nil {
			return err
		}
		if err := tryReplace(path, data, check); !errors.Is(err, errOvertaken) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(mathrand.N(time.Duration(try) * time.Millisecond)):
		}
	}
}

func tryReplace(path string, data []byte, check func() error) error {
	dir, sum := filepath.Dir(path), sha256.Sum256([]byte(filepath.Base(path)))
	prefix := "." + hex.EncodeToString(sum[:8]) + "."
	mine := filepath.Join(dir, prefix+rand.Text())
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	// The slow part comes before the announcement, so that writers seldom meet.
	defer os.Remove(mine + draftSuffix)
	from, to, draft := mine+readySuffix, path, func() error { return writeDurably(mine+draftSuffix, data, path) }
	if data == nil {
		from, to, draft = path, filepath.Join(mine+readySuffix, "removed"), func() error { return os.Mkdir(mine+draftSuffix, 0o777) }
	}
	if err := draft(); err != nil {
		return err
	}
	defer os.RemoveAll(mine + readySuffix)
	if err := rename(mine+draftSuffix, mine+readySuffix); err != nil {
		return err
	}

	directory, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer directory.Close()
	names, err := directory.Readdirnames(0)
	if err != nil {
		return err
	}
	var drafts []string
	for _, name := range names {
		switch other := filepath.Join(dir, name); {
		case !strings.HasPrefix(name, prefix) || other == mine+readySuffix:
		case strings.HasSuffix(name, draftSuffix):
			drafts = append(drafts, other)
		default:
			if err := os.Remove(other); err != nil && !errors.Is(err, fs.ErrNotExist) && !isHarmless(other) {
				return err
			}
		}
	}
	if err := check(); err != nil {
		return err
	}
	if err := rename(from, to); err != nil {
		return err
	}
	for _, draft := range drafts {
		_ = os.Remove(draft) // Out of date now, or left by a crash.
	}
	return directory.Sync()
}

func rename(from, to string) error {
	err := os.Rename(from, to)
	if errors.Is(err, fs.ErrNotExist) {
		return errOvertaken
	}
	return err
}

// writeDurably makes a file that is to replace another.
func writeDurably(path string, data []byte, replaced string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if old, err := os.Lstat(replaced); err == nil && old.Mode().IsRegular() {
		resemble(f, old)
	}
	_, err = f.Write(data)
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// resemble keeps a file's owner and mode, so that one run by root does not lock
// its user out. Others can keep the group at most, and some file systems nothing.
func resemble(f *os.File, old fs.FileInfo) {
	owner := old.Sys().(*syscall.Stat_t)
	_ = f.Chmod(old.Mode().Perm())
	if f.Chown(int(owner.Uid), int(owner.Gid)) != nil {
		_ = f.Chown(-1, int(owner.Gid))
	}
}
