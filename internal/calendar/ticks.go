package calendar

import (
	"iter"
	"sort"
	"time"
)

// In this file a "wall time" or a "date" is what the zone's clock shows, held in a time.Time as if
// it were UTC. Ticks are real instants.

// searchLimit exceeds the longest possible gap between two ticks: 40 years can pass between two
// leap days that fall on the same weekday.
const searchLimit = 41 * 366 * day

// A direction is the way in which to search for a tick. Its value is the step from date to date.
type direction time.Duration

const (
	forward  = direction(day)
	backward = direction(-day)
)

// leadsTo reports whether a search from t can find the tick. A tick at t itself lies backward.
func (d direction) leadsTo(t, tick time.Time) bool {
	if d == forward {
		return tick.After(t)
	}
	return !tick.After(t)
}

// reachesFirst reports whether a search meets a before b.
func (d direction) reachesFirst(a, b time.Time) bool {
	if d == forward {
		return a.Before(b)
	}
	return a.After(b)
}

// nearestTick searches date by date. It returns the zero time only for the zero Schedule.
//
// A clock change can put the ticks of one date among those of the next. So the search begins one
// date early, and examines one more date after it has found a tick.
func (s Schedule) nearestTick(t time.Time, d direction) time.Time {
	step := time.Duration(d)
	today := t.UTC().Add(s.zone.offset(t)).Truncate(day)
	start := today.Add(-step)

	var nearest time.Time
	for date := start; ; date = date.Add(step) {
		isLastDate := !nearest.IsZero() || date.Sub(start).Abs() > searchLimit
		for tick := range s.ticksOn(date) {
			if !d.leadsTo(t, tick) {
				continue
			}
			if nearest.IsZero() || d.reachesFirst(tick, nearest) {
				nearest = tick
			}
		}
		if isLastDate {
			return nearest
		}
	}
}

// ticksOn yields the ticks of one date, in no particular order, and some more than once.
func (s Schedule) ticksOn(date time.Time) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		if !s.fields.matchesDate(date) {
			return
		}
		// These two offsets differ if the clocks change on or near this date.
		offsetBefore := s.zone.offset(date.Add(-day))
		offsetAfter := s.zone.offset(date.Add(2 * day))
		for timeOfDay := range s.fields.timesOfDay() {
			first, last := s.zone.instantsOf(date.Add(timeOfDay), offsetBefore, offsetAfter)
			if !yield(first) {
				return
			}
			if s.fields.ticksInRepeatedHour && !yield(last) {
				return
			}
		}
	}
}

// instantsOf returns the first and the last instant at which the zone's clock shows wall. They
// differ only if a clock change repeats that time. If a change skips it, both are the instant of
// the change.
func (z Zone) instantsOf(wall time.Time, offsetBefore, offsetAfter time.Duration) (first, last time.Time) {
	byOldOffset := wall.Add(-offsetBefore)
	byNewOffset := wall.Add(-offsetAfter)
	if offsetBefore == offsetAfter {
		return byOldOffset, byOldOffset
	}
	occursBefore := z.offset(byOldOffset) == offsetBefore
	occursAfter := z.offset(byNewOffset) == offsetAfter
	switch {
	case occursBefore && occursAfter:
		return byOldOffset, byNewOffset
	case occursBefore:
		return byOldOffset, byOldOffset
	case occursAfter:
		return byNewOffset, byNewOffset
	default:
		change := z.findChange(byNewOffset, offsetAfter-offsetBefore, offsetAfter)
		return change, change
	}
}

// findChange returns the first second, within span after from, at which the zone has newOffset.
func (z Zone) findChange(from time.Time, span, newOffset time.Duration) time.Time {
	at := func(seconds int) time.Time { return from.Add(time.Duration(seconds) * time.Second) }
	hasChanged := func(seconds int) bool { return z.offset(at(seconds)) == newOffset }
	return at(sort.Search(int(span/time.Second), hasChanged))
}
