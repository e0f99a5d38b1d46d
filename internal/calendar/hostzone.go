package calendar

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"
)

const systemZoneFile = "/etc/localtime"

// LocalZone returns the zone that the "date" command would use. If TZ is invalid, LocalZone fails
// instead of silently using UTC.
func LocalZone() (Zone, error) {
	tz, hasTZ := os.LookupEnv("TZ")
	name := strings.TrimPrefix(tz, ":")
	if !hasTZ {
		name = systemZoneName()
	}

	// Go names the local zone "UTC" if it could not load one.
	if time.Local.String() != "UTC" {
		return Zone{name: cmp.Or(name, "the zone of /etc/localtime"), rules: time.Local}, nil
	}
	if !hasTZ || name == "" || name == "UTC" {
		return Zone{}, nil
	}
	// Unlike the C library, Go does not understand a POSIX rule in TZ.
	if rules := posixRules(name); rules != nil {
		return Zone{name: name, rules: rules}, nil
	}
	return Zone{}, fmt.Errorf("TZ=%.60q is not a known time zone; correct it, or with --timezone %s", name, zoneRemedy)
}

// CronZones lists the zones in which a cron daemon may have scheduled this process: that of
// CRON_TZ, that of TZ and the system's. Daemons differ in which variable they respect, and pass
// both on to the job. The error is that of [LocalZone], and comes with a complete list.
func CronZones() ([]Zone, error) {
	var zones []Zone
	if name := strings.TrimSpace(os.Getenv("CRON_TZ")); name != "" {
		if rules, err := time.LoadLocation(name); err == nil {
			zones = append(zones, Zone{name: name, rules: rules})
		}
	}
	local, err := LocalZone()
	zones = append(zones, local)

	// Without TZ, the local zone is already the system's.
	if _, hasTZ := os.LookupEnv("TZ"); hasTZ {
		zones = append(zones, systemZone())
	}
	return zones, err
}

// systemZone ignores TZ. If the system's zone file cannot be read, the rules are nil, which means UTC.
func systemZone() Zone {
	data, _ := os.ReadFile(systemZoneFile)
	rules, _ := time.LoadLocationFromTZData("", data)
	return Zone{name: systemZoneName(), rules: rules}
}

// systemZoneName returns "" unless the system's zone file is a link into the time zone database.
func systemZoneName() string {
	link, _ := os.Readlink(systemZoneFile)
	_, name, _ := strings.Cut(link, "zoneinfo/")
	return name
}
