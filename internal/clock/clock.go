// Package clock provides the clock in which deadlines are kept, and an [Alarm] that uses it.
//
// It differs from Go's monotonic time in two ways. It keeps running while the machine is suspended,
// as a rival's clock does. And all processes on a machine share it, so leaderexec can pass a
// deadline to its guard. Read clock.go first.
package clock

import (
	"math"
	"time"

	"golang.org/x/sys/unix"
)

// An Instant is a time, in nanoseconds since boot. The zero Instant is in the past.
type Instant int64

// Never is later than every other Instant.
const Never Instant = math.MaxInt64

// Now reads the clock.
func Now() Instant {
	var ts unix.Timespec
	if err := unix.ClockGettime(clockID, &ts); err != nil {
		panic(err) // The kernel lacks this clock, and no deadline can be kept without it.
	}
	return Instant(ts.Nano())
}

// Add returns i+d, or Never if that would overflow.
func (i Instant) Add(d time.Duration) Instant {
	if d > 0 && i > Never-Instant(d) {
		return Never
	}
	return i + Instant(d)
}

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// ring sends on an Alarm's channel, unless an earlier ring has not been received yet.
func ring(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
