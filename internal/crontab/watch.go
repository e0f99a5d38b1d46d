package crontab

import (
	"os"
	"time"
)

// LookEvery also sees a ConfigMap's change of links, and a file that is mounted by itself, which inotify would miss.
const LookEvery = time.Second

// A File notices changes by the file's metadata.
type File struct {
	Path string
	// read is the file as it was last read, and seen as it was last looked at. Either is nil if it was missing.
	read, seen os.FileInfo
}

// Look is for just before a read. It reports whether this is a regular file.
func (f *File) Look() bool {
	f.read, _ = os.Stat(f.Path)
	f.seen = f.read
	return f.read != nil && f.read.Mode().IsRegular()
}

// HasSettledAnew waits for two looks that agree, so that a file is not read half written.
func (f *File) HasSettledAnew() bool {
	before := f.seen
	f.seen, _ = os.Stat(f.Path)
	return sameFile(before, f.seen) && !sameFile(f.seen, f.read)
}

func sameFile(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}
