package calendar

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // Many images have no zone files.
)

// A Zone is a time zone, with the name to show and store. The zero Zone is UTC.
type Zone struct {
	name  string
	rules *time.Location
}

func (z Zone) String() string           { return cmp.Or(z.name, "UTC") }
func (z Zone) location() *time.Location { return cmp.Or(z.rules, time.UTC) }

// offset returns how far the zone's clock is ahead of UTC at t.
func (z Zone) offset(t time.Time) time.Duration {
	_, seconds := t.In(z.location()).Zone()
	return time.Duration(seconds) * time.Second
}

// rulesNamed looks a name up in the time zone database, or else reads it as a POSIX rule. It
// returns nil if both fail.
func rulesNamed(name string) *time.Location {
	if rules, err := time.LoadLocation(name); err == nil {
		return rules
	}
	return posixRules(name)
}

// posixRules reads a POSIX TZ value such as "CET-1CEST,M3.5.0,M10.5.0/3", or returns nil.
//
// Go accepts such a rule only as the footer of a zone file, so this builds an otherwise empty file.
func posixRules(rule string) *time.Location {
	// Go accepts any text as a zone's abbreviation, whereas POSIX requires letters. So Go would
	// take "Etc/GMT+99" for a rule.
	abbreviationsAndOffsets, _, _ := strings.Cut(rule, ",")
	if strings.ContainsAny(abbreviationsAndOffsets, "/_ ") {
		return nil
	}
	const fallbackAbbreviation = "?"
	rules, err := time.LoadLocationFromTZData(rule, emptyZoneFile(fallbackAbbreviation, rule))
	if err != nil {
		return nil
	}
	// Go silently ignores a footer that it cannot parse, and uses the file's only time type.
	if time.Unix(0, 0).In(rules).Format("MST") == fallbackAbbreviation {
		return nil
	}
	return rules
}

// emptyZoneFile returns a TZif file (RFC 8536) with no transitions, one time type and the given
// footer. The abbreviation must be one byte long.
func emptyZoneFile(abbreviation, footer string) []byte {
	header := "TZif2" +
		strings.Repeat("\x00", 15) + // Reserved.
		strings.Repeat("\x00", 16) + // Four counts of zero: two of indicators, leap seconds, transitions.
		"\x00\x00\x00\x01" + // One time type.
		"\x00\x00\x00\x02" // Two bytes of abbreviations.
	timeType := strings.Repeat("\x00", 6) // Offset 0, no summer time, the first abbreviation.
	block := header + timeType + abbreviation + "\x00"

	// A version 2 file has the block twice: for 32-bit times, and for 64-bit times.
	return []byte(block + block + "\n" + footer + "\n")
}
