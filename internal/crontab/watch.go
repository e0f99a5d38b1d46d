package crontab

import (
	"os"
	"time"
)

// PollInterval is how often to check a [File]. Polling is used because inotify would miss the symbolic
// links that a ConfigMap swaps, and changes to a file that is mounted by itself.
const PollInterval = time.Second

// A File detects changes to a crontab from its metadata.
type File struct {
	Path string
	// lastRead is the file's metadata when it was last read, and lastSeen when it was last checked.
	// Either is nil if the file was missing then.
	lastRead, lastSeen os.FileInfo
}

// MarkAsRead records the file's present state as the one that has been read. Call it just before reading
// the file. It reports whether this is a regular file.
func (f *File) MarkAsRead() bool {
	f.lastRead, _ = os.Stat(f.Path)
	f.lastSeen = f.lastRead
	return f.lastRead != nil && f.lastRead.Mode().IsRegular()
}

// PollForStableChange checks the file again, and reports whether it has changed since it was read and is
// stable. Stable means the same as at the previous check, so that a half-written file is not read.
func (f *File) PollForStableChange() bool {
	previous := f.lastSeen
	f.lastSeen, _ = os.Stat(f.Path)
	isStable := sameMetadata(previous, f.lastSeen)
	hasChanged := !sameMetadata(f.lastSeen, f.lastRead)
	return hasChanged && isStable
}

func sameMetadata(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}
