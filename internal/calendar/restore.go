package calendar

import (
	"strings"
	"time"
)

// Restore rebuilds a Lease's schedule from its stored [Schedule.String]. It succeeds only if
// [Schedule.Hash] from since equals the stored hash, because the host that wrote the text may have
// had different rules for a zone of the same name.
func Restore(text, leaseName string, since time.Time, hash uint32) (Schedule, bool) {
	for _, interpretation := range interpretationsOf(text) {
		s := interpretation.For(leaseName)
		if s.Hash(since) == hash {
			return s, true
		}
	}
	return Schedule{}, false
}

// interpretationsOf lists the schedules that a stored text may stand for, the likeliest first.
func interpretationsOf(text string) []Schedule {
	spec, zoneName, isZoned := strings.Cut(text, zoneSeparator)
	if !isZoned {
		interval, err := time.ParseDuration(text)
		if err != nil || interval < time.Second || interval%time.Second != 0 {
			return nil
		}
		return []Schedule{Every(interval)}
	}

	s, err := Parse(spec)
	if err != nil {
		return nil
	}
	local, _ := LocalZone() // After an error its rules are nil, and are skipped below.
	var all []Schedule
	for _, rules := range []*time.Location{rulesNamed(zoneName), local.rules, time.UTC} {
		if rules != nil {
			all = append(all, s.In(Zone{name: zoneName, rules: rules}))
		}
	}
	return all
}

// ZoneOf returns the time zone in a stored [Schedule.String]. If that names a zone which this host
// cannot look up, ZoneOf returns the host's own.
func ZoneOf(text string) *time.Location {
	_, zoneName, isZoned := strings.Cut(text, zoneSeparator)
	if !isZoned {
		return time.UTC
	}
	if rules := rulesNamed(zoneName); rules != nil {
		return rules
	}
	return time.Local
}
