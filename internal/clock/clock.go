// Package clock tells the time that deadlines are kept in. Unlike Go's own
// monotonic time it runs during suspend, and all processes of a machine share it.
package clock

import (
	"math"
	"time"

	"golang.org/x/sys/unix"
)

// An Instant counts nanoseconds from boot. The zero Instant is in the past.
type Instant int64

// Never is later than every other Instant.
const Never Instant = math.MaxInt64

// Now reads the clock.
func Now() Instant {
	var ts unix.Timespec
	if err := unix.ClockGettime(clockID, &ts); err != nil {
		panic(err) // Only an unknown clock fails, and no deadline can be kept without one.
	}
	return Instant(ts.Nano())
}

// Add returns i+d, or Never where that would overflow.
func (i Instant) Add(d time.Duration) Instant {
	if d > 0 && i > Never-Instant(d) {
		return Never
	}
	return i + Instant(d)
}

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }
