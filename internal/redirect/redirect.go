// Package redirect detects that a shell has truncated a file to use it as leaderexec's stdout.
package redirect

import (
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// EmptiedStdout reports whether stdout is an existing file that a shell has just truncated with ">".
// The shell does that before leaderexec starts, and so without the Lease.
func EmptiedStdout() bool {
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
