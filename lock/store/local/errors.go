package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"leaderexec/lock/lease"
)

const useAnotherDirectory = "give --local a directory that this user can read and write"

// incurableUnless marks a failure as incurable, unless the same kind of request has worked before.
func incurableUnless(workedBefore bool, err error) error {
	if workedBefore {
		return err
	}
	return lease.IncurableError{Err: err}
}

// withRemedy adds a remedy to a failure to read or write the file at path.
func withRemedy(err error, path string) error {
	return lease.Refused(fmt.Errorf("%w; %s", err, remedyFor(err, path)))
}

func remedyFor(err error, path string) string {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ENOSPC, syscall.EDQUOT:
		return "the disk or this user's quota is full, and every renewal needs a little room; " +
			"free some, or give --local a directory on another file system"
	case syscall.EROFS:
		return "give --local a directory on a file system that is mounted for writing"
	case syscall.EMFILE, syscall.ENFILE:
		return "raise the limit on open files"
	case syscall.EFBIG:
		return "raise the limit on the size of files"
	case syscall.EIO:
		return "check the disk"
	case syscall.EACCES, syscall.EPERM:
		return permissionRemedy(err, path)
	default:
		return useAnotherDirectory
	}
}

// permissionRemedy names the file or directory that denies this user access, with its owner and mode.
func permissionRemedy(denied error, path string) string {
	if pathErr, ok := errors.AsType[*fs.PathError](denied); ok {
		path = pathErr.Path
	}
	info, err := os.Lstat(path)
	if err != nil { // The file could not be created or reached, so its directory is the obstacle.
		path = filepath.Dir(path)
		info, err = os.Lstat(path)
	}
	if err != nil {
		return useAnotherDirectory
	}
	owner := ownerOf(info)
	cause := fmt.Sprintf("%s belongs to %s, with mode %04o", path, userName(owner), info.Mode().Perm())
	switch {
	case info.IsDir():
		return cause + "; " + useAnotherDirectory + ", or chown that one"
	case owner != os.Geteuid() && isSticky(filepath.Dir(path)):
		return cause + ", and in a sticky directory only its owner may replace it; " +
			"chown it, or use a directory that is not sticky"
	default:
		return cause + "; chown it, or chmod it so that this user can read it"
	}
}

func isSticky(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&fs.ModeSticky != 0
}
