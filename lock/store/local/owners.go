package local

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"leaderexec/lock/lease"
)

// In a directory where anyone may create files, such as /tmp, another user can create a Lease or its
// directory first, and then controls what the Lease says.

const worldWritable fs.FileMode = 0o002

// Resolve follows the symbolic links in an absolute path, as far as the path exists.
func Resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if isRoot(path) {
		return path
	}
	return filepath.Join(Resolve(filepath.Dir(path)), filepath.Base(path))
}

func isRoot(path string) bool { return path == filepath.Dir(path) }

// checkOwners refuses a Lease's file if another user may have planted it, or a directory above it.
func (s *Store) checkOwners(path string) error {
	for _, dir := range slices.Compact([]string{s.dir, Resolve(s.dir)}) {
		if err := checkAncestors(dir); err != nil {
			return err
		}
	}
	if !s.TrustsRecords {
		return nil
	}
	if owner, foreign := foreignOwner(path, worldWritable|fs.ModeSticky); foreign {
		return lease.Refused(fmt.Errorf("%s belongs to %s, in a directory where anyone may create it, "+
			"so its record of runs cannot be trusted; give --local a directory of your own", path, userName(owner)))
	}
	return nil
}

// checkAncestors checks dir and each directory above it.
func checkAncestors(dir string) error {
	for ; !isRoot(dir); dir = filepath.Dir(dir) {
		if owner, foreign := foreignOwner(dir, worldWritable); foreign {
			return lease.Refused(fmt.Errorf("%s belongs to %s, in a directory where anyone may create it, "+
				"so its Leases cannot be trusted; "+
				"give --local a directory elsewhere, such as under /var/lib or your home", dir, userName(owner)))
		}
	}
	return nil
}

// foreignOwner reports whether path is in a directory that has all the bits of parentMode, and
// belongs to someone other than this user, root and that directory's owner.
func foreignOwner(path string, parentMode fs.FileMode) (owner int, foreign bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return 0, false
	}
	owner = ownerOf(info)
	if owner == 0 || owner == os.Geteuid() {
		return 0, false
	}
	parent, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return 0, false
	}
	return owner, parent.Mode()&parentMode == parentMode && ownerOf(parent) != owner
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

func userName(uid int) string {
	if found, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return found.Username
	}
	return strconv.Itoa(uid)
}
