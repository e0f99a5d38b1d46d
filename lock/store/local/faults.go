package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"leaderexec/lock/lease"
)

// explain adds the remedy to a failure to read or write the file at path.
func explain(err error, path string) error {
	remedy := "give --local a directory that this user can read and write"
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ENOSPC, syscall.EDQUOT:
		remedy = "the disk or this user's quota is full, and every renewal needs a little room; free some, or give --local a directory on another file system"
	case syscall.EROFS:
		remedy = "give --local a directory on a file system that is mounted for writing"
	case syscall.EMFILE, syscall.ENFILE:
		remedy = "raise the limit on open files"
	case syscall.EFBIG:
		remedy = "raise the limit on the size of files"
	case syscall.EIO:
		remedy = "check the disk"
	case syscall.EACCES, syscall.EPERM:
		if cause := anothersFile(err, path); cause != "" {
			remedy = cause
		}
	}
	return lease.Refused(fmt.Errorf("%w; %s", err, remedy))
}

// anothersFile names the file or directory that keeps this user out, and its owner.
func anothersFile(err error, path string) string {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		path = failure.Path
	}
	info, statErr := os.Lstat(path)
	if statErr != nil { // It could not be made, or not be reached.
		path = filepath.Dir(path)
		info, statErr = os.Lstat(path)
	}
	if statErr != nil {
		return ""
	}
	uid := ownerOf(info)
	cause := fmt.Sprintf("%s belongs to %s, with mode %04o", path, userName(uid), info.Mode().Perm())
	if info.IsDir() {
		return cause + "; give --local a directory that this user can read and write, or chown that one"
	}
	if dir, statErr := os.Stat(filepath.Dir(path)); statErr == nil && dir.Mode()&fs.ModeSticky != 0 && uid != os.Geteuid() {
		return cause + ", and in a sticky directory only its owner may replace it; chown it, or use a directory that is not sticky"
	}
	return cause + "; chown it, or chmod it so that this user can read it"
}

// classify makes a fault incurable unless such a request has worked before.
func classify(worked *atomic.Bool, err error) error {
	if err == nil {
		worked.Store(true)
	} else if !worked.Load() {
		return lease.IncurableError{Err: err}
	}
	return err
}
