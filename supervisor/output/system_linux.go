package output

import (
	"os"

	"golang.org/x/sys/unix"
)

// resizePipe ignores a refusal, which only costs speed.
func resizePipe(pipe *os.File, size int) { _, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, size) }
