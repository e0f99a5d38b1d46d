package calendar

import (
	"fmt"
	"hash/crc32"
	"strings"
	"time"
)

const day = 24 * time.Hour

// earlyStart is how long before a tick a process may start and still belong to that tick. Cron
// daemons sometimes fire a little early.
const earlyStart = 2 * time.Second

// zoneSeparator stands between the spec and the zone in [Schedule.String], which Leases store.
const zoneSeparator = " in "

// A Schedule is a series of ticks, each at a whole second. A period runs from one tick to the next.
// The zero Schedule has no ticks.
type Schedule struct {
	// text is the spec as the user wrote it, in lower case and with single spaces.
	text string
	// interval is set if the ticks are counted from the Unix epoch. Otherwise fields and zone apply.
	interval time.Duration
	fields   fields
	zone     Zone
}

// Every returns a schedule that ticks at each multiple of interval since the Unix epoch. The
// interval must be a whole number of seconds.
func Every(interval time.Duration) Schedule {
	return Schedule{text: interval.String(), interval: interval}
}

// In returns the schedule in the given zone. The default is UTC.
func (s Schedule) In(zone Zone) Schedule {
	s.zone = zone
	return s
}

// Zoned reports whether the ticks depend on a time zone. Those of a fixed interval do not.
func (s Schedule) Zoned() bool { return s.interval == 0 }

// HasFields reports whether the spec was five crontab fields, rather than a name or a duration.
func (s Schedule) HasFields() bool { return strings.Contains(s.text, " ") }

// String returns the spec, followed by the zone if the ticks depend on it.
func (s Schedule) String() string {
	if !s.Zoned() {
		return s.text
	}
	return s.text + zoneSeparator + s.zone.String()
}

// Format returns t in RFC 3339, in the schedule's zone.
func (s Schedule) Format(t time.Time) string {
	return t.In(s.zone.location()).Format(time.RFC3339)
}

// Hash returns a hash by which hosts check that they agree on the ticks. It ignores how the spec is
// spelled, and identifies the zone by its offsets in the year after from, not by its name. The hash
// is part of the stored format.
func (s Schedule) Hash(from time.Time) uint32 {
	text := fmt.Appendf(nil, "%d %s", s.interval/time.Second, s.fields)
	if s.Zoned() {
		for days := range 366 {
			offset := s.zone.offset(from.Add(time.Duration(days) * day))
			text = fmt.Appendf(text, " %d", offset/time.Second)
		}
	}
	return crc32.ChecksumIEEE(text)
}

// Latest returns the last tick that is not after t, in UTC.
func (s Schedule) Latest(t time.Time) time.Time {
	if s.Zoned() {
		return s.nearestTick(t, backward)
	}
	sinceTick := t.Unix() % int64(s.interval/time.Second)
	return time.Unix(t.Unix()-sinceTick, 0).UTC()
}

// Next returns the first tick after t, in UTC.
func (s Schedule) Next(t time.Time) time.Time {
	if s.Zoned() {
		return s.nearestTick(t, forward)
	}
	return s.Latest(t).Add(s.interval)
}

// NextStart returns the first start after t, for a job that starts delay after each tick.
func (s Schedule) NextStart(t time.Time, delay time.Duration) time.Time {
	return s.Next(t.Add(-delay)).Add(delay)
}

// Period returns the tick that begins the period of a process that started at the given time.
func (s Schedule) Period(start time.Time) time.Time {
	if s.Zoned() {
		start = start.Add(earlyStart)
	}
	return s.Latest(start)
}

// TicksAt reports whether the given start time is within the minute of a tick, as it is if cron has
// started the process on this schedule.
func (s Schedule) TicksAt(start time.Time) bool {
	return start.Sub(s.Period(start)) < time.Minute
}
