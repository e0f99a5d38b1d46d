package calendar

import (
	"archive/zip"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// zoneFiles lists the database that Go embeds.
func zoneFiles(t *testing.T) []*zip.File {
	root := strings.TrimSpace(string(must(exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output())))
	archive := must(zip.OpenReader(filepath.Join(root, "lib/time/zoneinfo.zip")))
	defer archive.Close()
	if len(archive.File) < 500 {
		t.Fatalf("only %d zones", len(archive.File))
	}
	return archive.File
}

// A rule is a crontab line, and what it means in plain Go.
type rule struct {
	text    string
	matches func(wall time.Time) bool
}

// randomField returns a field and the values that it lists.
func randomField(r *rand.Rand, least, most int) (string, []int) {
	from := least + r.IntN(most-least+1)
	to, step := from+r.IntN(most-from+1), 1
	text := fmt.Sprint(from, "-", to)
	switch r.IntN(5) {
	case 0:
		text, to = strconv.Itoa(from), from
	case 1:
		return fmt.Sprint(from, ",", to), []int{from, to}
	case 2:
		text, from, to = "*", least, most
	case 3:
		from, to, step = least, most, 2+r.IntN(4)
		text = fmt.Sprint("*/", step)
	}
	var values []int
	for value := from; value <= to; value += step {
		values = append(values, value)
	}
	return text, values
}

// randomRule favours the hours in which clocks change.
func randomRule(r *rand.Rand) rule {
	minute, minutes := randomField(r, 0, 59)
	hour, hours := randomField(r, 0, 23)
	if r.IntN(2) == 0 {
		hour, hours = "23,0-3", []int{23, 0, 1, 2, 3}
	}
	date, dates := randomField(r, 1, 31)
	weekday, weekdays := randomField(r, 0, 7)
	// Clocks mostly change on a Sunday, and often on a month's last.
	extra, nth := r.IntN(6), 1+r.IntN(5)
	date += map[int]string{0: ",L"}[extra]
	weekday += map[int]string{1: ",sunL", 2: fmt.Sprint(",7#", nth)}[extra]
	return rule{strings.Join([]string{minute, hour, date, "*", weekday}, " "), func(wall time.Time) bool {
		if !slices.Contains(minutes, wall.Minute()) || !slices.Contains(hours, wall.Hour()) {
			return false
		}
		ofMonth := slices.Contains(dates, wall.Day())
		ofWeek := slices.ContainsFunc(weekdays, func(d int) bool { return d%7 == int(wall.Weekday()) })
		inMonth := func(days int) bool { return wall.AddDate(0, 0, days).Month() == wall.Month() }
		ofMonth = ofMonth || extra == 0 && !inMonth(1)
		if wall.Weekday() == time.Sunday {
			ofWeek = ofWeek || extra == 1 && !inMonth(7) || extra == 2 && inMonth(7-7*nth) && !inMonth(-7*nth)
		}
		if date[0] == '*' || weekday[0] == '*' {
			return ofMonth && ofWeek
		}
		return ofMonth || ofWeek
	}}
}

func dailyRule(hour, minute int) rule {
	return rule{fmt.Sprintf("%d %d * * *", minute, hour), func(wall time.Time) bool { return wall.Hour() == hour && wall.Minute() == minute }}
}

// wallOf is what the zone's clock shows, as if in UTC.
func wallOf(t time.Time, zone *time.Location) time.Time {
	_, offset := t.In(zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// reference watches the clock minute by minute, as a cron daemon does. walls has what it shows from the start on.
func (r rule) reference(start time.Time, walls []time.Time) (ticks []time.Time) {
	repeats, reached := strings.Contains(strings.Fields(r.text)[1], "*"), walls[0].Add(-time.Minute)
	for i, wall := range walls {
		due := repeats && r.matches(wall)
		for reached.Before(wall) {
			reached = reached.Add(time.Minute)
			due = due || r.matches(reached)
		}
		if due {
			ticks = append(ticks, start.Add(time.Duration(i)*time.Minute))
		}
	}
	return ticks
}

// years has some with odd changes: in 2010 at a minute past midnight, in 2011 by a whole day, and leap years.
var years = []int{2010, 2011, 2027, 2028, 2040}

// daysToTry has each day of a year on which the clocks change, and one more.
func daysToTry(r *rand.Rand, zone Zone, year int) []time.Time {
	first := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
	days := []time.Time{first.AddDate(0, 0, []int{r.IntN(365), 365}[r.IntN(2)])}
	for date := first; date.Year() == year; date = date.Add(day) {
		if zone.offset(date) != zone.offset(date.Add(day)) {
			days = append(days, date)
		}
	}
	return days
}

func eachZone(t *testing.T, test func(r *rand.Rand, zone Zone)) {
	t.Parallel()
	tested := map[uint32]bool{} // Many names are links to another zone.
	for i, file := range zoneFiles(t) {
		// The race detector makes this twenty times slower, and has nothing to find in it.
		if !tested[file.CRC32] && (!testing.Short() || i%50 == 0) {
			tested[file.CRC32] = true
			test(rand.New(rand.NewPCG(uint64(i), 0)), Zone{file.Name, must(time.LoadLocation(file.Name))})
		}
	}
}

func TestTicksAreThoseOfAClockWatcher(t *testing.T) {
	compared := 0
	eachZone(t, func(r *rand.Rand, zone Zone) {
		for _, year := range years {
			for _, date := range daysToTry(r, zone, year) {
				start, walls := date.Add(-day), make([]time.Time, 3*24*60)
				for i := range walls {
					walls[i] = wallOf(start.Add(time.Duration(i)*time.Minute), zone.rules)
				}
				for _, rule := range []rule{dailyRule(0, 0), dailyRule((23+r.IntN(5))%24, r.IntN(60)), randomRule(r)} {
					s, ticks := must(Parse(rule.text)).In(zone), rule.reference(start, walls)
					for i := 1; i < len(ticks); i++ {
						from, to := ticks[i-1], ticks[i]
						// All that are next to a change, and a sample of the others.
						if zone.offset(from.Add(-time.Hour)) == zone.offset(to.Add(time.Hour)) && r.IntN(len(ticks)) > 3 {
							continue
						}
						for _, at := range []time.Time{from, from.Add(time.Duration(r.Int64N(int64(to.Sub(from))))), to.Add(-1)} {
							if compared++; !s.Latest(at).Equal(from) || !s.Next(at).Equal(to) {
								t.Fatalf("%v at %v: the period is %v to %v, want %v to %v", s, at, s.Latest(at), s.Next(at), from, to)
							}
						}
					}
				}
			}
		}
	})
	t.Logf("%d instants", compared)
}

func TestEachDayHasOneDailyTick(t *testing.T) {
	eachZone(t, func(r *rand.Rand, zone Zone) {
		hour, minute := r.IntN(4), r.IntN(2)*30
		s := must(Parse(dailyRule(hour, minute).text)).In(zone)
		date := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		for tick := s.Next(date.Add(-zone.offset(date) - 1)); date.Year() < 2029; date = date.Add(day) {
			next := s.Next(tick)
			if !wallOf(tick, zone.rules).Truncate(day).Equal(date) || !s.Latest(next.Add(-1)).Equal(tick) {
				t.Fatalf("%v: %v has the tick %v, and before %v comes %v", s, date, s.Format(tick), next, s.Latest(next.Add(-1)))
			}
			tick = next
		}
	})
}

func TestTicks(t *testing.T) {
	for _, tt := range []struct{ spec, zone, after, want string }{
		{"30 2 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", "2027-03-28T03:00:00+02:00 2027-03-29T02:30:00+02:00"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z", "2027-10-31T02:30:00+02:00 2027-11-01T02:30:00+01:00"},
		{"30 * * * *", "Europe/Berlin", "2027-10-31T00:00:00Z", "2027-10-31T02:30:00+02:00 2027-10-31T02:30:00+01:00"},
		{"day", "America/Santiago", "2027-09-04T12:00:00Z", "2027-09-05T01:00:00-03:00 2027-09-06T00:00:00-03:00"},
		{"15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00:00Z", "2027-10-03T02:30:00+11:00"},
		{" 1W\r", "", "2027-01-01T00:00:00Z", "2027-01-04T00:00:00Z 2027-01-11T00:00:00Z"},
		{"@Weekly", "", "2027-01-01T00:00:00Z", "2027-01-03T00:00:00Z"},
		{"MONTH", "asia/kolkata", "2027-01-01T00:00:00Z", "2027-02-01T00:00:00+05:30 2027-03-01T00:00:00+05:30"},
		{"0  0\t13 * Fri", "", "2027-01-07T00:00:00Z", "2027-01-08T00:00:00Z 2027-01-13T00:00:00Z"},
		{"0 0 */2 * fri", "", "2027-01-01T00:00:00Z", "2027-01-15T00:00:00Z"},
		{"0 0 * * sat-7", "", "2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z 2027-01-03T00:00:00Z 2027-01-09T00:00:00Z"},
		{"0 0 * * fri-sun", "", "2027-01-02T00:00:00Z", "2027-01-03T00:00:00Z 2027-01-08T00:00:00Z"},
		{"0 0 * jul wed", "", "2027-01-02T00:00:00Z", "2027-07-07T00:00:00Z"},
		{"*/60 */24 ? * *", "", "2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z"},
		{"0 0 29 feb *", "", "2096-03-01T00:00:00Z", "2104-02-29T00:00:00Z"},
		{"0 0 31 feb mon", "", "2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z"},
		{"0 0 L * *", "", "2028-01-31T00:00:00Z", "2028-02-29T00:00:00Z 2028-03-31T00:00:00Z 2028-04-30T00:00:00Z"},
		{"0 0 15,l feb *", "", "2027-01-01T00:00:00Z", "2027-02-15T00:00:00Z 2027-02-28T00:00:00Z"},
		{"0 0 * * 5L", "", "2027-01-01T00:00:00Z", "2027-01-29T00:00:00Z 2027-02-26T00:00:00Z"},
		{"0 0 * * MON#2,fril,7#1", "", "2027-01-01T00:00:00Z", "2027-01-03T00:00:00Z 2027-01-11T00:00:00Z 2027-01-29T00:00:00Z"},
		{"0 0 L * 1#1", "", "2027-01-05T00:00:00Z", "2027-01-31T00:00:00Z 2027-02-01T00:00:00Z"},
		{"0 0 * feb 1#5", "", "2072-03-01T00:00:00Z", "2112-02-29T00:00:00Z"},
		{"0 0 */21 feb monL", "", "2022-01-01T00:00:00Z", "2027-02-22T00:00:00Z"},
		{"30 2 * * sunL", "Europe/Berlin", "2027-03-01T00:00:00Z", "2027-03-28T03:00:00+02:00"},
	} {
		s, at := must(Parse(tt.spec)).In(must(ParseZone(cmp.Or(tt.zone, "utc")))), must(time.Parse(time.RFC3339, tt.after))
		for want := range strings.FieldsSeq(tt.want) {
			if at = s.Next(at); s.Format(at) != want {
				t.Errorf("%v: got %s, want %s", s, s.Format(at), want)
			}
		}
	}
}

func TestAnEarlyStartBelongsToTheTick(t *testing.T) {
	midnight, daily := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC), must(Parse("day"))
	if !daily.Period(midnight.Add(-2*time.Second)).Equal(midnight) || daily.Period(midnight.Add(-2*time.Second-1)).Equal(midnight) {
		t.Error("a calendar allows two seconds")
	}
	if Every(day).Period(midnight.Add(-1)).Equal(midnight) {
		t.Error("a duration allows nothing, as in the first release")
	}
}

func TestSums(t *testing.T) {
	sum := func(spec, zone string) uint32 {
		return must(Parse(spec)).In(must(ParseZone(zone))).Sum(time.Unix(1_800_000_000, 0))
	}
	berlin := sum("day", "Europe/Berlin")
	if berlin != 544358589 {
		t.Errorf("the stored sum has changed to %d", berlin)
	}
	if sum("0 0 * 1-12 0-7", "Europe/Paris") != berlin || sum("@daily", "Europe/Berlin") != berlin {
		t.Error("the same ticks have another sum")
	}
	if sum("day", "Africa/Lagos") == berlin || sum("1 0 * * *", "Europe/Berlin") == berlin {
		t.Error("other ticks have the same sum")
	}
}

func TestZonesInAnyLetterCase(t *testing.T) {
	for _, file := range zoneFiles(t) {
		name := file.Name
		for _, typed := range []string{name, strings.ToUpper(name), " " + strings.ToLower(strings.ReplaceAll(name, "_", " ")) + "\r"} {
			if zone, err := ParseZone(typed); slices.Contains(abbreviations, name) != (err != nil) || err == nil && zone.name != name {
				t.Errorf("%q gave %v, %v", typed, zone, err)
			}
		}
	}
}

func TestPOSIXRules(t *testing.T) {
	berlin, rules := must(ParseZone("Europe/Berlin")), Zone{rules: posixRules("CET-1CEST,M3.5.0,M10.5.0/3")}
	for at := time.Unix(1_800_000_000, 0); at.Year() < 2029; at = at.Add(time.Hour) {
		if rules.offset(at) != berlin.offset(at) {
			t.Fatalf("at %v the offset is %v", at, rules.offset(at))
		}
	}
	for _, name := range []string{"CEST", "Europe/Berln", "Etc/GMT+99", "x"} {
		if posixRules(name) != nil {
			t.Errorf("%s passes for a rule", name)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"30 2 * * *", "*/5 22-2 1,15 jan-mar/2 fri-mon", "@daily x", "0 0 */31 2 7", "? ? ? ? ?", "H/15 H(22-2) L,H * 5L,1#2"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, spec, name string) {
		zone, _ := ParseZone(name)
		s, err := Parse(spec)
		s = s.For(name)
		if now := time.Unix(1_800_000_000, 0); err == nil && (s.In(zone).Latest(now).After(now) || !s.In(zone).Next(now).After(now)) {
			t.Fatalf("%q has no period", spec)
		}
	})
}

func TestSteps(t *testing.T) {
	for text, want := range map[string]string{
		"0 0 * * 1/2":         "0 0 * * mon,wed,fri",
		"0 0 * * sat-mon/2":   "0 0 * * sat,mon",
		"0 0 * * fri-tue/2":   "0 0 * * fri,sun,tue",
		"0 0 * * 1-7/2":       "0 0 * * mon,wed,fri,sun",
		"0 0 * * 0-7/3":       "0 0 * * sun,wed,sat",
		"0 0 * * 7/2":         "0 0 * * sun",
		"0 22-4/3 * * *":      "0 22,1,4 * * *",
		"0 0 1 nov-feb/2 *":   "0 0 1 nov,jan *",
		"0 0/24 * * *":        "0 0 * * *",
		"30/30 * * * *":       "30 * * * *",
		"0 9-17/12 * * *":     "0 9 * * *",
		"10/20,5 0 2/10 * *":  "5,10,30,50 0 2,12,22 * *",
		"0 0 */100,1-7 * MON": "0 0 */31,2,3,4,5,6,7 * 1",
	} {
		if got, err := Parse(text); err != nil || got.fields != must(Parse(want)).fields {
			t.Errorf("%s gave %v, %v; want that of %s", text, got.fields, err, want)
		}
	}
	firstMondays := must(Parse("0 0 */100,1-7 * MON"))
	if next := firstMondays.Next(time.Date(2027, 1, 5, 0, 0, 0, 0, time.UTC)); next != time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC) {
		t.Errorf("the next first Monday is not %v", next)
	}
	for _, text := range []string{"*/90 * * * *", "*/0 * * * *", "1/ * * * *", "1/2/3 * * * *", "/2 * * * *", "1/-1 * * * *"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
