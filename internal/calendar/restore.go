package calendar

import (
	"strings"
	"time"
)

// Restore is the inverse of [Schedule.String], for the given Lease. It succeeds only if the result's
// Sum from since is sum, because another host may have had other rules for a zone of the same name.
func Restore(text, lease string, since time.Time, sum uint32) (Schedule, bool) {
	for _, s := range readings(text) {
		if s = s.For(lease); s.Sum(since) == sum {
			return s, true
		}
	}
	return Schedule{}, false
}

// readings lists the schedules that may have the given String, the likeliest first.
func readings(text string) []Schedule {
	spec, name, zoned := strings.Cut(text, " in ")
	if !zoned {
		period, err := time.ParseDuration(text)
		if err != nil || period < time.Second || period%time.Second != 0 {
			return nil
		}
		return []Schedule{Every(period)}
	}
	s, err := Parse(spec)
	if err != nil {
		return nil
	}
	var all []Schedule
	for _, rules := range []*time.Location{namedRules(name), hostRules(), time.UTC} {
		if rules != nil {
			all = append(all, s.In(Zone{name, rules}))
		}
	}
	return all
}

// hostRules is nil if TZ is not understood.
func hostRules() *time.Location {
	zone, _ := LocalZone()
	return zone.rules
}
