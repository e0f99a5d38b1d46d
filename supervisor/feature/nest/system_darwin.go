package nest

import (
	"net"

	"golang.org/x/sys/unix"
)

func socketAddress(name string) *net.UnixAddr { return &net.UnixAddr{Name: "/tmp/leaderexec-" + name} }

// peerPID returns the process at the other end of a Unix socket, or 0.
func peerPID(socket int) int {
	pid, _ := unix.GetsockoptInt(socket, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return pid
}
