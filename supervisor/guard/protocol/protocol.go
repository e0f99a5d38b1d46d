// Package protocol defines the messages between leaderexec and its guard process: orders go to the
// guard (orders.go, which is the place to start), and events come back (events.go).
//
// They travel over a Unix socket as gobs, which unlike JSON can carry arguments that are not UTF-8.
// Orders are sent in batches, as []Order, and events one at a time. Both ends are the same binary,
// so the protocol has no version.
package protocol

import (
	"errors"
	"os"
	"syscall"

	"leaderexec/internal/clock"
)

// PeerIsGone reports whether a write to the socket failed only because the other process has ended.
// That needs no handling, since each process notices the other's end in another way.
func PeerIsGone(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, os.ErrClosed)
}

// LastQuarter returns when the last quarter of the time from now to killAt begins. From then on,
// a [Stop] signals every process, not only the command.
func LastQuarter(now, killAt clock.Instant) clock.Instant {
	if killAt == clock.Never {
		return clock.Never
	}
	left := max(killAt.Sub(now), 0)
	return killAt.Add(-left / 4)
}

// The listener process has a protocol of its own, on its stdin and stdout. A question is one byte,
// the number of a signal. The answer is that byte if the signal has arrived, or else one of these.
const (
	// NotReceived means that the signal has not arrived.
	NotReceived = 0
	// TooEarly means that the signal has not arrived, but may have been sent before the listener
	// had started.
	TooEarly = 0xff
)
