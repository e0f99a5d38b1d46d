package nest

import (
	"net"

	"golang.org/x/sys/unix"
)

// socketAddress returns an abstract address, which needs no writable file system.
func socketAddress(name string) *net.UnixAddr { return &net.UnixAddr{Name: "@leaderexec-" + name} }

// peerPID returns the process at the other end of a Unix socket, or 0.
func peerPID(socket int) int {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0
	}
	return int(peer.Pid)
}
