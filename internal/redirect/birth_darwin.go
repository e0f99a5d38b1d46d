package redirect

import (
	"time"

	"golang.org/x/sys/unix"
)

// birthTime is when an open file was made, or zero if the file system does not say.
func birthTime(fd int) time.Time {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil {
		return time.Time{}
	}
	return time.Unix(stat.Btim.Unix())
}
