package cli

import (
	"time"

	"golang.org/x/sys/unix"
)

// birthTime returns when an open file was created, or zero if the file system does not record that.
func birthTime(fd int) time.Time {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return time.Time{}
	}
	return time.Unix(stat.Btim.Unix())
}
