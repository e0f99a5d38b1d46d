package lock

import (
	"strings"

	"leaderexec/lock/lease"
)

// Limits that keep a Lease small.
const (
	MaxKeyLength      = 128
	MaxMessageLength  = 256
	MaxIdentityLength = 253
	RememberedKeys    = 32
)

// newest keeps the end of a list.
func newest[T any](list []T, count int) []T { return list[max(len(list)-count, 0):] }

// clip shortens text until it takes no more than the given room in a note.
func clip(text string, room int) string {
	for lease.StoredLength(text) > room {
		text = strings.ToValidUTF8(text[:min(len(text)-1, room)], "")
	}
	return text
}
