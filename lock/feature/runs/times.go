package runs

import (
	"regexp"
	"sync"
)

// A command often contains the output of $(date), which differs between hosts and between runs.
// This file finds such text, so that it does not count towards a job's identity.

// Regular expressions for the parts of a date and of a time of day.
const (
	year      = `(?:19|20)\d\d`
	month     = `(?:0[1-9]|1[0-2])`
	day       = `(?:0[1-9]|[12]\d|3[01])`
	monthName = `(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)`
	weekday   = `(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +)?`
	hour      = `(?:[01]\d|2[0-3])`
	sixty     = `[0-5]\d`
	fraction  = `(?:[.,]\d+)?`
	offset    = `(?:Z|[+-]` + hour + `:?(?:00|30|45))?`
)

const (
	date = `(?:` + year + `[-_./]` + month + `[-_./]` + day +
		`|` + year + month + day +
		`|` + day + `[-_./]` + day + `[-_./]` + year +
		`|` + month + `/` + day + `/\d\d` +
		`|` + weekday + `\d\d?[- ]?` + monthName + `[- ]?` + year +
		`|` + weekday + monthName + ` +\d\d?` +
		`|` + year + `-W\d\d` +
		`|` + year + `[-/]` + month + `)`
	// timeAfterDate needs no colons, because the date before it shows that it is a time.
	timeAfterDate = `(?:[-_. T]` + hour + `[-_.:h]?` + sixty + `(?:[-_.:m]?` + sixty + fraction + `)?` + offset +
		`|T` + hour + `)`
	// joinedTime follows a date with no separator, as in 20261231023000.
	joinedTime = `(?:` + hour + sixty + `(?:` + sixty + `)?)?`
	timeOfDay  = hour + `:` + sixty + `(?::` + sixty + fraction + `)?` + offset
	// timestamp is a Unix time from 2014 onwards, in seconds, milliseconds or a smaller unit.
	timestamp = `(?:1[4-9]|2\d)\d{8}(?:\.\d+|\d{3}|\d{6}|\d{9})?`
)

// timeMark stands for a time that has been masked.
const timeMark = "\x01"

// timePatterns each match a time between two groups. The groups say what may come before and after
// it, because Go's regexp has no look-behind. Most runs need no pattern, so they are compiled lazily.
var timePatterns = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		regexp.MustCompile(`(^|\D)` + date + joinedTime + `($|\D)`),
		// Not the start of a longer ID, as in vol-1712345678ab.
		regexp.MustCompile(`(^|\D)` + timestamp + `($|[^\da-zA-Z])`),
		// All dates are masked by now, so the year of a second date cannot be mistaken for a time.
		regexp.MustCompile(`()` + timeMark + timeAfterDate + `($|\D)`),
		// Not the end of an address, as in web01:22 or 10.0.0.12:22.
		regexp.MustCompile(`(^|[^\w.:]|_)` + timeOfDay + `($|[^\d:])`),
		// Not part of a longer series of numbers, as in ip-10-20-30-40.
		regexp.MustCompile(`(^|[^\d-]|\D-)` + hour + `-` + sixty + `-` + sixty + `($|[^\d-]|-\D)`),
	}
})

// maskTimes replaces each date, time of day and Unix timestamp with the same mark.
func maskTimes(text string) string {
	for _, pattern := range timePatterns() {
		// Two matches that share the character between them need two passes.
		for range 2 {
			text = pattern.ReplaceAllString(text, "${1}"+timeMark+"${2}")
		}
	}
	return text
}
