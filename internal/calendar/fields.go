package calendar

import (
	"fmt"
	"iter"
	"math/bits"
	"time"
)

// A set has one bit for each value that a field matches.
type set uint64

// setOf returns the set of one value.
func setOf(value int) set { return 1 << value }

// setOfRange returns the set of the values from first to last, inclusive.
func setOfRange(first, last int) set { return setOf(last+1) - setOf(first) }

func (s set) has(value int) bool        { return s&setOf(value) != 0 }
func (s set) intersects(other set) bool { return s&other != 0 }
func (s set) lowest() int               { return bits.TrailingZeros64(uint64(s)) }
func (s set) count() int                { return bits.OnesCount64(uint64(s)) }

// fields is the parsed form of the five fields of a crontab line.
type fields struct {
	minutes set
	hours   set
	// days may also contain [lastDay].
	days   set
	months set
	// weekdays contains the bits of [nthWeekday].
	weekdays set

	// eitherDay means that a date matches if days or weekdays does. That is cron's rule when neither
	// field starts with a star. Otherwise both must match.
	eitherDay bool
	// ticksInRepeatedHour means that a time which a clock change repeats ticks both times.
	ticksInRepeatedHour bool
}

// String is part of the stored format, because it is hashed by [Schedule.Hash].
func (f fields) String() string {
	return fmt.Sprintf("%x %x %x %x %x %t %t",
		f.minutes, f.hours, f.days, f.months, f.weekdays, f.eitherDay, f.ticksInRepeatedHour)
}

// timesOfDay yields each matching time of day, as the time since midnight.
func (f fields) timesOfDay() iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		for hour := range 24 {
			if !f.hours.has(hour) {
				continue
			}
			for minute := range 60 {
				if !f.minutes.has(minute) {
					continue
				}
				if !yield(time.Duration(hour*60+minute) * time.Minute) {
					return
				}
			}
		}
	}
}
