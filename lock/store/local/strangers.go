package local

import (
	"cmp"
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

// Where anyone may create files, another user can come first, and then decides what a Lease says.

// Resolve follows the links in an absolute path, as far as that exists.
func Resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return cmp.Or(resolved, path)
	}
	return filepath.Join(Resolve(filepath.Dir(path)), filepath.Base(path))
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

func userName(uid int) string {
	if found, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return found.Username
	}
	return strconv.Itoa(uid)
}

// strangersIn reports whether path is in a directory with all the given mode bits, and
// belongs to neither this user, nor root, nor that directory's owner.
func strangersIn(mode fs.FileMode, path string) (owner int, strange bool) {
	info, err := os.Lstat(path)
	if err != nil || ownerOf(info) == 0 || ownerOf(info) == os.Geteuid() {
		return 0, false
	}
	parent, err := os.Stat(filepath.Dir(path))
	return ownerOf(info), err == nil && parent.Mode()&mode == mode && ownerOf(parent) != ownerOf(info)
}

const worldWritable fs.FileMode = 0o002

// checkOwners refuses a Lease that a stranger may have put in place.
func (s *Store) checkOwners(file string) error {
	for _, dir := range slices.Compact([]string{s.dir, Resolve(s.dir)}) {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if owner, strange := strangersIn(worldWritable, dir); strange {
				return lease.Refused(fmt.Errorf("%s belongs to %s, in a directory where anyone may create it, so its Leases cannot be trusted; "+
					"give --local a directory elsewhere, such as under /var/lib or your home", dir, userName(owner)))
			}
		}
	}
	if owner, strange := strangersIn(worldWritable|fs.ModeSticky, file); strange && s.TrustsRecords {
		return lease.Refused(fmt.Errorf("%s belongs to %s, in a directory where anyone may create it, so its record of runs cannot be trusted; "+
			"give --local a directory of your own", file, userName(owner)))
	}
	return nil
}

// isHarmless reports whether an announcement that cannot be removed is sure not to replace our file.
func isHarmless(path string) bool {
	info, err := os.Lstat(path)
	_, strange := strangersIn(fs.ModeSticky, path)
	return strange || err == nil && info.IsDir()
}
