package calendar

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// These tests compare the ticks with a slow and simple model of cron, around real clock changes.

var long = flag.Bool("long", false, "test every time zone, instead of a sample")

// oddZones are always tested. Their clocks change at midnight, by half an hour, or by a whole day.
var oddZones = []string{"America/Santiago", "America/St_Johns", "Australia/Lord_Howe", "Pacific/Apia"}

// years includes leap years, and years with odd changes: in 2010 at a minute past midnight, and in
// 2011 by a whole day.
var years = []int{2010, 2011, 2027, 2028, 2040}

// eachZone runs a test for a sample of the zones, or with -long for all of them.
func eachZone(t *testing.T, test func(r *rand.Rand, zone Zone)) {
	t.Parallel()
	tested := map[uint32]bool{} // Many names are links to another zone.
	for i, file := range zoneFiles(t) {
		selected := *long || i%50 == 0 || slices.Contains(oddZones, file.Name)
		if !selected || tested[file.CRC32] {
			continue
		}
		tested[file.CRC32] = true
		zone := Zone{name: file.Name, rules: must(time.LoadLocation(file.Name))}
		test(rand.New(rand.NewPCG(uint64(i), 0)), zone)
	}
}

// A rule is a crontab line, together with its meaning in plain Go.
type rule struct {
	text    string
	matches func(wall time.Time) bool
}

func dailyRule(hour, minute int) rule {
	return rule{
		text:    fmt.Sprintf("%d %d * * *", minute, hour),
		matches: func(wall time.Time) bool { return wall.Hour() == hour && wall.Minute() == minute },
	}
}

// randomField returns a field's text, and the values that it matches.
func randomField(r *rand.Rand, lowest, highest int) (string, []int) {
	from := lowest + r.IntN(highest-lowest+1)
	to := from + r.IntN(highest-from+1)
	switch r.IntN(5) {
	case 0:
		return strconv.Itoa(from), []int{from}
	case 1:
		return fmt.Sprint(from, ",", to), []int{from, to}
	case 2:
		return "*", valuesBetween(lowest, highest, 1)
	case 3:
		step := 2 + r.IntN(4)
		return fmt.Sprint("*/", step), valuesBetween(lowest, highest, step)
	default:
		return fmt.Sprint(from, "-", to), valuesBetween(from, to, 1)
	}
}

func valuesBetween(from, to, step int) []int {
	var values []int
	for value := from; value <= to; value += step {
		values = append(values, value)
	}
	return values
}

// randomRule favours the hours and days on which clocks change.
func randomRule(r *rand.Rand) rule {
	minuteText, minutes := randomField(r, 0, 59)
	hourText, hours := randomField(r, 0, 23)
	if r.IntN(2) == 0 {
		hourText, hours = "23,0-3", []int{23, 0, 1, 2, 3}
	}
	dayText, days := randomField(r, 1, 31)
	weekdayText, weekdays := randomField(r, 0, 7)

	// Clocks mostly change on a Sunday, and often on the last of a month.
	var withLastDay, withLastSunday, withNthSunday bool
	extension := r.IntN(6)
	n := 1 + r.IntN(5)
	switch extension {
	case 0:
		withLastDay = true
		dayText += ",L"
	case 1:
		withLastSunday = true
		weekdayText += ",sunL"
	case 2:
		withNthSunday = true
		weekdayText += fmt.Sprint(",7#", n)
	}

	matches := func(wall time.Time) bool {
		if !slices.Contains(minutes, wall.Minute()) || !slices.Contains(hours, wall.Hour()) {
			return false
		}
		inSameMonth := func(daysLater int) bool { return wall.AddDate(0, 0, daysLater).Month() == wall.Month() }
		dayMatches := slices.Contains(days, wall.Day()) || (withLastDay && !inSameMonth(1))
		weekdayMatches := slices.ContainsFunc(weekdays, func(d int) bool { return d%7 == int(wall.Weekday()) })
		if wall.Weekday() == time.Sunday {
			isLast := !inSameMonth(7)
			isNth := inSameMonth(7-7*n) && !inSameMonth(-7*n)
			weekdayMatches = weekdayMatches || (withLastSunday && isLast) || (withNthSunday && isNth)
		}
		if dayText[0] == '*' || weekdayText[0] == '*' {
			return dayMatches && weekdayMatches
		}
		return dayMatches || weekdayMatches
	}
	return rule{text: strings.Join([]string{minuteText, hourText, dayText, "*", weekdayText}, " "), matches: matches}
}

// wallOf returns what the zone's clock shows at t, as if that were UTC.
func wallOf(t time.Time, zone *time.Location) time.Time {
	_, offset := t.In(zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// modelTicks watches the clock minute by minute, as a cron daemon does. walls has what the clock
// shows in each minute from start.
func (r rule) modelTicks(start time.Time, walls []time.Time) []time.Time {
	ticksInRepeatedHour := strings.Contains(strings.Fields(r.text)[hourField], "*")
	reached := walls[0].Add(-time.Minute)
	var ticks []time.Time
	for i, wall := range walls {
		due := ticksInRepeatedHour && r.matches(wall)
		// Catch up with every minute that has not been seen, including those that a change skips.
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

// daysToTry returns each day of a year on which the clocks change, and one other day.
func daysToTry(r *rand.Rand, zone Zone, year int) []time.Time {
	first := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
	other := r.IntN(365)
	if r.IntN(2) == 1 {
		other = 365 // The turn of the year.
	}
	days := []time.Time{first.AddDate(0, 0, other)}
	for date := first; date.Year() == year; date = date.Add(day) {
		if zone.offset(date) != zone.offset(date.Add(day)) {
			days = append(days, date)
		}
	}
	return days
}

func TestTicksAgreeWithTheModel(t *testing.T) {
	eachZone(t, func(r *rand.Rand, zone Zone) {
		for _, year := range years {
			for _, date := range daysToTry(r, zone, year) {
				compareAround(t, r, zone, date)
			}
		}
	})
}

// compareAround checks three rules, from the day before date to the day after.
func compareAround(t *testing.T, r *rand.Rand, zone Zone, date time.Time) {
	start := date.Add(-day)
	walls := make([]time.Time, 3*24*60)
	for i := range walls {
		walls[i] = wallOf(start.Add(time.Duration(i)*time.Minute), zone.rules)
	}
	nightly := dailyRule((23+r.IntN(5))%24, r.IntN(60))
	for _, rule := range []rule{dailyRule(0, 0), nightly, randomRule(r)} {
		s := must(Parse(rule.text)).In(zone)
		ticks := rule.modelTicks(start, walls)
		for i := 1; i < len(ticks); i++ {
			from, to := ticks[i-1], ticks[i]
			// Check every period that is near a change, and a sample of the others.
			nearChange := zone.offset(from.Add(-time.Hour)) != zone.offset(to.Add(time.Hour))
			if nearChange || r.IntN(len(ticks)) <= 3 {
				checkPeriod(t, r, s, from, to)
			}
		}
	}
}

// checkPeriod checks the first, the last and a random instant between two ticks.
func checkPeriod(t *testing.T, r *rand.Rand, s Schedule, from, to time.Time) {
	within := from.Add(time.Duration(r.Int64N(int64(to.Sub(from)))))
	for _, at := range []time.Time{from, within, to.Add(-1)} {
		if !s.Latest(at).Equal(from) || !s.Next(at).Equal(to) {
			t.Fatalf("%v at %v: the period is %v to %v, want %v to %v", s, at, s.Latest(at), s.Next(at), from, to)
		}
	}
}

func TestEachDayHasOneDailyTick(t *testing.T) {
	eachZone(t, func(r *rand.Rand, zone Zone) {
		hour := r.IntN(4)
		minute := r.IntN(2) * 30
		s := must(Parse(dailyRule(hour, minute).text)).In(zone)

		first := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		tick := s.Next(first.Add(-zone.offset(first) - 1))
		for date := first; date.Year() < 2029; date = date.Add(day) {
			if !wallOf(tick, zone.rules).Truncate(day).Equal(date) {
				t.Fatalf("%v: %v has the tick %v", s, date, s.Format(tick))
			}
			next := s.Next(tick)
			if previous := s.Latest(next.Add(-1)); !previous.Equal(tick) {
				t.Fatalf("%v: before %v comes %v, want %v", s, next, previous, tick)
			}
			tick = next
		}
	})
}
