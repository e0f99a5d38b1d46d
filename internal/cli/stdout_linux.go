package cli

import (
	"time"

	"golang.org/x/sys/unix"
)

// birthTime returns when an open file was created, or zero if the file system does not record that.
func birthTime(fd int) time.Time {
	// Only statx reports this time. With AT_EMPTY_PATH and no path, it describes fd itself.
	var stat unix.Statx_t
	err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return time.Time{}
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
}
