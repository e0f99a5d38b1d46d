package nest

import (
	"net"

	"golang.org/x/sys/unix"
)

func address(name string) *net.UnixAddr { return &net.UnixAddr{Name: "/tmp/leaderexec-" + name} }

func peerID(socket int) int {
	pid, _ := unix.GetsockoptInt(socket, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return pid
}
