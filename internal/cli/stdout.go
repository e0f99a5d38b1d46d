package cli

import (
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// shellEmptiedStdout reports whether a shell has just truncated an existing file as stdout, with ">".
// The shell does that before leaderexec starts, and so without the Lease.
func shellEmptiedStdout() bool {
	info, err := os.Stdout.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	flags, _ := unix.FcntlInt(uintptr(syscall.Stdout), unix.F_GETFL, 0)
	appends := flags&unix.O_APPEND != 0
	offset, _ := syscall.Seek(syscall.Stdout, 0, io.SeekCurrent)
	// A file that the shell has only just created has not been modified since.
	isNew := info.ModTime().Equal(birthTime(syscall.Stdout))
	return !appends && offset == 0 && !isNew
}
