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

// This file implements compare-and-swap without a lock, because a process that froze while holding
// a lock would stop the election permanently. A writer takes these steps:
//
//  1. It writes a draft under a name of its own.
//  2. It announces the write, by renaming the draft from *.draft to *.ready.
//  3. It removes every other writer's announcement.
//  4. It checks that the Lease is unchanged.
//  5. It renames its announcement to the Lease's name.
//
// Of two concurrent writers, the one that announces later does step 3 after the other's step 2.
// Either it removes the other's announcement, and the other's step 5 fails, or the other has done
// step 5 already, and its own step 4 fails.
//
// A deletion works in the same way. Its announcement is an empty directory, and step 5 moves the
// Lease's file into that directory.

const (
	draftSuffix        = ".draft"
	announcementSuffix = ".ready"
)

// errOvertaken means that another writer has removed this one's file. The write can be repeated.
var errOvertaken = errors.New("overtaken")

// replace atomically and durably writes data to path, or removes the file if data is nil. It does
// so only if check succeeds and no other writer replaces the file after that check.
func replace(ctx context.Context, path string, data []byte, check func() error) error {
	for round := 1; ; round++ {
		if err := check(); err != nil {
			return err
		}
		err := replaceOnce(path, data, check)
		if !errors.Is(err, errOvertaken) {
			return err
		}
		backoff := mathrand.N(time.Duration(round) * time.Millisecond)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(backoff):
		}
	}
}

// replaceOnce takes the five steps.
func replaceOnce(path string, data []byte, check func() error) error {
	w := newWriter(path, data)
	if err := os.MkdirAll(w.dir, 0o777); err != nil {
		return err
	}
	// The slow part comes before the announcement, so that writers seldom collide.
	defer os.Remove(w.draft)
	if err := w.writeDraft(); err != nil {
		return err
	}
	defer os.RemoveAll(w.announcement)
	if err := renameOrOvertaken(w.draft, w.announcement); err != nil {
		return err
	}

	directory, err := os.Open(w.dir)
	if err != nil {
		return err
	}
	defer directory.Close()
	otherDrafts, err := w.removeOtherAnnouncements(directory)
	if err != nil {
		return err
	}
	if err := check(); err != nil {
		return err
	}
	if err := w.commit(); err != nil {
		return err
	}
	for _, draft := range otherDrafts {
		_ = os.Remove(draft) // It is outdated by this write, or was left by a crash.
	}
	return directory.Sync()
}

// A writer holds the paths for one call of replaceOnce.
type writer struct {
	path, dir string
	// data is nil for a deletion.
	data []byte
	// prefix begins the name of every draft and announcement for this Lease.
	prefix              string
	draft, announcement string
}

func newWriter(path string, data []byte) writer {
	dir := filepath.Dir(path)
	// A hash keeps the names short, however long the Lease's name is.
	hash := sha256.Sum256([]byte(filepath.Base(path)))
	prefix := "." + hex.EncodeToString(hash[:8]) + "."
	unique := filepath.Join(dir, prefix+rand.Text())
	return writer{
		path:         path,
		dir:          dir,
		data:         data,
		prefix:       prefix,
		draft:        unique + draftSuffix,
		announcement: unique + announcementSuffix,
	}
}

func (w writer) writeDraft() error {
	if w.data == nil {
		return os.Mkdir(w.draft, 0o777)
	}
	f, err := os.OpenFile(w.draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if old, err := os.Lstat(w.path); err == nil && old.Mode().IsRegular() {
		copyOwnerAndMode(f, old)
	}
	_, err = f.Write(w.data)
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// removeOtherAnnouncements is step 3. It also returns the other writers' drafts.
func (w writer) removeOtherAnnouncements(directory *os.File) (drafts []string, err error) {
	names, err := directory.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		other := filepath.Join(w.dir, name)
		if !strings.HasPrefix(name, w.prefix) || other == w.announcement {
			continue
		}
		if strings.HasSuffix(name, draftSuffix) {
			drafts = append(drafts, other)
			continue
		}
		if err := removeAnnouncement(other); err != nil {
			return nil, err
		}
	}
	return drafts, nil
}

func removeAnnouncement(path string) error {
	err := os.Remove(path)
	if err == nil || errors.Is(err, fs.ErrNotExist) || isHarmless(path) {
		return nil
	}
	return err
}

// isHarmless reports whether an announcement that could not be removed is sure not to replace this
// writer's file. That holds for a directory, which cannot be renamed over a file, and for another
// user's file in a sticky directory, where only a file's owner may replace it.
func isHarmless(path string) bool {
	info, err := os.Lstat(path)
	if err == nil && info.IsDir() {
		return true
	}
	_, foreign := foreignOwner(path, fs.ModeSticky)
	return foreign
}

// commit is step 5.
func (w writer) commit() error {
	if w.data == nil {
		return renameOrOvertaken(w.path, filepath.Join(w.announcement, "removed"))
	}
	return renameOrOvertaken(w.announcement, w.path)
}

func renameOrOvertaken(from, to string) error {
	err := os.Rename(from, to)
	if errors.Is(err, fs.ErrNotExist) {
		return errOvertaken
	}
	return err
}

// copyOwnerAndMode makes f resemble the file that it will replace, so that one run by root does not
// lock out the usual user. It ignores errors: users other than root can keep at most the group, and
// some file systems keep nothing.
func copyOwnerAndMode(f *os.File, old fs.FileInfo) {
	owner := old.Sys().(*syscall.Stat_t)
	_ = f.Chmod(old.Mode().Perm())
	if err := f.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
		_ = f.Chown(-1, int(owner.Gid))
	}
}
