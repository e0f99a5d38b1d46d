package peering

import (
	"net/netip"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Route is the path to which the holder posts an [election.Question], as JSON. The standby promises
// with status 200 and the Question's Ed25519 signature, or refuses with status 409 and a reason.
const Route = "/peer"

// maxBodyLength is twice the length of the longest Question. It limits answers too.
const maxBodyLength = 1 << 10

// messageToSign returns the bytes that a promise signs. The prefix keeps the signature from being
// valid for any other purpose.
func messageToSign(q election.Question) []byte {
	return append([]byte("leaderexec promise "), lease.Encode(q)...)
}

// IsHost reports whether text is an IP address or a DNS name that can be dialled, and nothing more.
func IsHost(text string) bool {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Zone() == "" && !address.IsUnspecified()
	}
	if strings.Trim(text, "0123456789.") == "" {
		return false // Digits and dots alone are a port, or a mistyped IP address.
	}
	problems := validation.IsDNS1123Subdomain(strings.TrimSuffix(text, "."))
	return len(problems) == 0
}

// IsPort reports whether text is a port number that can be dialled.
func IsPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}
