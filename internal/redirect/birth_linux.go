package redirect

import (
	"time"

	"golang.org/x/sys/unix"
)

// birthTime is when an open file was made, or zero if the file system does not say.
func birthTime(fd int) time.Time {
	var stat unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return time.Time{}
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
}
