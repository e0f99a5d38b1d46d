package calendar

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Many images have no zone files.
	"unicode"
)

// A Zone is a time zone. The zero Zone is UTC.
type Zone struct {
	name  string
	rules *time.Location
}

func (z Zone) String() string           { return cmp.Or(z.name, "UTC") }
func (z Zone) location() *time.Location { return cmp.Or(z.rules, time.UTC) }

func (z Zone) offset(t time.Time) time.Duration {
	_, seconds := t.In(z.location()).Zone()
	return time.Duration(seconds) * time.Second
}

const zoneForms = "name a place, like Europe/Berlin or America/New_York, or UTC"

// abbreviations are in the database, but do not say whether summer time is meant: EST has none, and CET has.
var abbreviations = []string{"CET", "EET", "EST", "HST", "MET", "MST", "WET"}

// ParseZone finds a zone by its name, in any letter case.
func ParseZone(text string) (Zone, error) {
	name := spelt(strings.Join(strings.Fields(text), "_"))
	if name == "Local" {
		return LocalZone()
	}
	rules, err := time.LoadLocation(name)
	upper := strings.ToUpper(name)
	switch {
	case name == "":
		return Zone{}, errors.New("is empty; " + zoneForms)
	case slices.Contains(abbreviations, upper) || err != nil && len(name) <= 5 && strings.HasSuffix(upper, "T"):
		return Zone{}, fmt.Errorf("%q is an abbreviation, which does not say when the clocks change; %s", upper, zoneForms)
	case err != nil:
		return Zone{}, fmt.Errorf("%.60q is not a known time zone; %s", strings.TrimSpace(text), zoneForms)
	}
	return Zone{name, rules}, nil
}

// oddWords are those of the database's names that do not have just their first letter in capitals.
const oddWords = "au es of ACT CHAT GB GMT IN LHI NSW NZ PRC ROC ROK SU UCT US UTC CST CDT EST EDT MST MDT PST PDT " +
	"BajaNorte BajaSur ComodRivadavia DeNoronha DumontDUrville EasterIsland McMurdo"

// spelt gives a name the letter case that it has in the database, which cannot be listed.
func spelt(name string) string {
	odd, out := strings.Fields(oddWords), ""
	for name = strings.ToLower(name[:min(len(name), MaxLength)]); name != ""; {
		end := strings.IndexFunc(name+"/", func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) })
		word := name[:max(end, 1)]
		if i := slices.IndexFunc(odd, func(o string) bool { return strings.EqualFold(o, word) }); i >= 0 {
			out += odd[i]
		} else {
			out += strings.ToUpper(word[:1]) + word[1:]
		}
		name = name[len(word):]
	}
	return out
}

// LocalZone is the zone that "date" has. Where that would be UTC by mistake, it fails.
func LocalZone() (Zone, error) {
	name, set := os.LookupEnv("TZ")
	if name = strings.TrimPrefix(name, ":"); !set {
		name = systemZoneName()
	}
	switch understood := time.Local.String() != "UTC"; {
	case understood:
		return Zone{cmp.Or(name, "the zone of /etc/localtime"), time.Local}, nil
	case !set || name == "" || name == "UTC":
		return Zone{}, nil
	}
	if rules := posixRules(name); rules != nil {
		return Zone{name, rules}, nil
	}
	return Zone{}, fmt.Errorf("TZ=%.60q is not a known time zone; correct it, or with --timezone %s", name, zoneForms)
}

// ZoneOf returns the zone in a Schedule's String. For one that names no place, it is this host's.
func ZoneOf(schedule string) *time.Location {
	_, name, zoned := strings.Cut(schedule, " in ")
	if !zoned {
		return time.UTC
	}
	return cmp.Or(namedRules(name), time.Local)
}

// namedRules is nil for a name that is neither in the database nor a POSIX rule.
func namedRules(name string) *time.Location {
	if rules, err := time.LoadLocation(name); err == nil {
		return rules
	}
	return posixRules(name)
}

// CronZones lists the zones by which a cron daemon may have started this process: that of
// CRON_TZ, of TZ and of the system. Daemons differ in which they heed, and pass both variables on.
func CronZones() (zones []Zone, err error) {
	if name := strings.TrimSpace(os.Getenv("CRON_TZ")); name != "" {
		if rules, err := time.LoadLocation(name); err == nil {
			zones = append(zones, Zone{name, rules})
		}
	}
	local, err := LocalZone()
	zones = append(zones, local)
	if _, set := os.LookupEnv("TZ"); set {
		data, _ := os.ReadFile(systemZoneFile)
		rules, _ := time.LoadLocationFromTZData("", data) // Without the file, it is UTC.
		zones = append(zones, Zone{systemZoneName(), rules})
	}
	return zones, err
}

const systemZoneFile = "/etc/localtime"

func systemZoneName() string {
	link, _ := os.Readlink(systemZoneFile)
	_, name, _ := strings.Cut(link, "zoneinfo/")
	return name
}

// posixRules reads a TZ such as "CET-1CEST,M3.5.0,M10.5.0/3". Go takes those only
// as the last line of a zone file, so this makes a file that has nothing else.
func posixRules(rule string) *time.Location {
	const unread = "?"
	// No transitions, and one kind of time, with a name of two bytes (RFC 8536).
	block := "TZif2" + strings.Repeat("\x00", 31) + "\x00\x00\x00\x01\x00\x00\x00\x02" + strings.Repeat("\x00", 6) + unread + "\x00"
	rules, err := time.LoadLocationFromTZData(rule, []byte(block+block+"\n"+rule+"\n"))
	// Go takes any text for the names, where POSIX has letters.
	if first, _, _ := strings.Cut(rule, ","); err != nil || strings.ContainsAny(first, "/_ ") || time.Unix(0, 0).In(rules).Format("MST") == unread {
		return nil
	}
	return rules
}
