// Package redirect tells what a shell has done to this process's stdout.
package redirect

import (
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// EmptiedStdout reports whether a shell has just opened an existing file as our stdout, with ">".
func EmptiedStdout() bool {
	info, err := os.Stdout.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	flags, _ := unix.FcntlInt(uintptr(syscall.Stdout), unix.F_GETFL, 0)
	offset, _ := syscall.Seek(syscall.Stdout, 0, io.SeekCurrent)
	return flags&unix.O_APPEND == 0 && offset == 0 && !info.ModTime().Equal(birthTime(syscall.Stdout))
}
