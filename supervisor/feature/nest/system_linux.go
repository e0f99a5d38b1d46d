package nest

import (
	"net"

	"golang.org/x/sys/unix"
)

// address is abstract, so that it needs no file system to write to.
func address(name string) *net.UnixAddr { return &net.UnixAddr{Name: "@leaderexec-" + name} }

func peerID(socket int) int {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0
	}
	return int(peer.Pid)
}
