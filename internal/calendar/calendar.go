// Package calendar says when a schedule ticks. It reads no clock.
package calendar

import (
	"fmt"
	"hash/crc32"
	"iter"
	"sort"
	"strings"
	"time"
)

const day = 24 * time.Hour

// longestGap is more than the 40 years that can pass between two leap days on the same weekday.
const longestGap = 41 * 366 * day

// earlyStart is how long before a tick a start belongs to it. Cron daemons fire a little early at times.
const earlyStart = 2 * time.Second

// A Schedule is a series of ticks, each at a whole second. A period runs from one to the next.
type Schedule struct {
	text string
	// every is set for ticks that are counted from the Unix epoch. The others have fields and a zone.
	every  time.Duration
	fields fields
	zone   Zone
}

// Every ticks at each multiple of a whole number of seconds since the Unix epoch.
func Every(period time.Duration) Schedule { return Schedule{text: period.String(), every: period} }

// Zoned reports whether the ticks depend on a time zone.
func (s Schedule) Zoned() bool { return s.every == 0 }

// HasFields reports whether it was given as five crontab fields.
func (s Schedule) HasFields() bool { return strings.Contains(s.text, " ") }

// TicksAt reports whether a process that started at the given time did so in the minute of a tick.
func (s Schedule) TicksAt(start time.Time) bool { return start.Sub(s.Period(start)) < time.Minute }

// In returns the schedule for another zone than UTC.
func (s Schedule) In(zone Zone) Schedule {
	s.zone = zone
	return s
}

// String has the zone too, if that matters.
func (s Schedule) String() string {
	if !s.Zoned() {
		return s.text
	}
	return s.text + " in " + s.zone.String()
}

// Format gives a time as the schedule's own clock shows it.
func (s Schedule) Format(t time.Time) string { return t.In(s.zone.location()).Format(time.RFC3339) }

// Sum is equal for schedules that differ only in their spelling, or in the name
// of a zone that has the same offsets in the year after the given time.
func (s Schedule) Sum(from time.Time) uint32 {
	text := fmt.Appendf(nil, "%d %s", s.every/time.Second, s.fields)
	for days := range 366 {
		if s.Zoned() {
			text = fmt.Appendf(text, " %d", s.zone.offset(from.Add(time.Duration(days)*day))/time.Second)
		}
	}
	return crc32.ChecksumIEEE(text)
}

// Period returns the tick to which a process belongs that started at the given time.
func (s Schedule) Period(start time.Time) time.Time {
	if s.Zoned() {
		start = start.Add(earlyStart)
	}
	return s.Latest(start)
}

// Latest returns the last tick that is not after t, in UTC.
func (s Schedule) Latest(t time.Time) time.Time {
	if !s.Zoned() {
		return time.Unix(t.Unix()-t.Unix()%int64(s.every/time.Second), 0).UTC()
	}
	return s.nearest(t, -day)
}

// NextStart returns the first start after t, for ticks that each start so much late.
func (s Schedule) NextStart(t time.Time, late time.Duration) time.Time {
	return s.Next(t.Add(-late)).Add(late)
}

// Next returns the first tick after t, in UTC.
func (s Schedule) Next(t time.Time) time.Time {
	if !s.Zoned() {
		return s.Latest(t).Add(s.every)
	}
	return s.nearest(t, day)
}

// nearest goes through the dates in one direction. A clock change can put one
// date's ticks among those of the next, so it looks at one more on each side.
// Only the zero Schedule has no tick, and gets the zero time.
func (s Schedule) nearest(t time.Time, step time.Duration) (best time.Time) {
	forward := step > 0
	start := t.UTC().Add(s.zone.offset(t)).Truncate(day).Add(-step)
	for date, last := start, false; !last; date = date.Add(step) {
		last = !best.IsZero() || date.Sub(start).Abs() > longestGap
		for tick := range s.ticksOn(date) {
			if tick.After(t) == forward && (best.IsZero() || tick.Before(best) == forward) {
				best = tick
			}
		}
	}
	return best
}

// ticksOn takes a date's midnight as if in UTC. Its ticks come in no order, and some more than once.
func (s Schedule) ticksOn(date time.Time) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		if !s.fields.onDate(date) {
			return
		}
		before, after := s.zone.offset(date.Add(-day)), s.zone.offset(date.Add(2*day))
		for clock := range s.fields.times() {
			first, second := s.instants(date.Add(clock), before, after)
			if !yield(first) || s.fields.repeats && !yield(second) {
				return
			}
		}
	}
}

// instants returns the first and the last time at which the zone's clock shows
// wall, given its offsets before and after. For a time that is skipped, both are the end of the gap.
func (s Schedule) instants(wall time.Time, before, after time.Duration) (first, last time.Time) {
	first, last = wall.Add(-before), wall.Add(-after)
	if before == after {
		return first, last
	}
	switch early, late := s.zone.offset(first) == before, s.zone.offset(last) == after; {
	case early && late:
		return first, last
	case early:
		return first, first
	case late:
		return last, last
	}
	at := func(seconds int) time.Time { return last.Add(time.Duration(seconds) * time.Second) }
	end := at(sort.Search(int((after-before)/time.Second), func(seconds int) bool { return s.zone.offset(at(seconds)) == after }))
	return end, end
}
