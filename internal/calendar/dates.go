package calendar

import (
	"slices"
	"strings"
	"time"
)

// L and # use bits that no plain value has, so they do not affect the stored hash of other schedules.
const (
	// lastDay stands for L among the days of the month. It is the bit of day 0.
	lastDay set = 1

	// Special values of n for [nthWeekday].
	everyWeek = 0
	lastWeek  = 6
)

// nthWeekday returns the bit for the nth occurrence of a weekday in a month. n is from 1 to 5,
// everyWeek or lastWeek.
func nthWeekday(weekday time.Weekday, n int) set {
	return setOf(7*n + int(weekday))
}

// hasPlainWeekday reports whether the weekdays include one without L or #.
func (s set) hasPlainWeekday() bool {
	return s.intersects(setOfRange(int(time.Sunday), int(time.Saturday)))
}

// parseRelativeDate reads an item whose date depends on the month: L for the last day, 5L for the
// last Friday, or 1#2 for the second Monday.
func (c column) parseRelativeDate(text string) (set, bool) {
	if c.isDayOfMonth() && text == "l" {
		return lastDay, true
	}
	if !c.isDayOfWeek() {
		return 0, false
	}
	weekdayText, n, ok := cutOccurrence(text)
	if !ok || strings.ContainsAny(weekdayText, "*?-/") {
		return 0, false
	}
	weekday, ok := c.parseRange(weekdayText)
	if !ok {
		return 0, false
	}
	return nthWeekday(time.Weekday(weekday.lowest()), n), true
}

// cutOccurrence splits "fri#2" or "fril" into the weekday and an n for [nthWeekday].
func cutOccurrence(text string) (weekday string, n int, ok bool) {
	weekday, number, hasNumber := strings.Cut(text, "#")
	weekday, isLast := strings.CutSuffix(weekday, "l")
	switch {
	case isLast && !hasNumber:
		return weekday, lastWeek, true
	case hasNumber && !isLast:
		index := slices.Index([]string{"1", "2", "3", "4", "5"}, number)
		return weekday, index + 1, index >= 0
	default:
		return "", 0, false
	}
}

// dayBits returns the bits of fields.days that match a day of the month.
func dayBits(day, monthLength int) set {
	if day == monthLength {
		return setOf(day) | lastDay
	}
	return setOf(day)
}

// weekdayBits returns the bits of fields.weekdays that match a day of the month, if that day falls
// on the given weekday.
func weekdayBits(weekday time.Weekday, day, monthLength int) set {
	occurrence := (day + 6) / 7
	matching := nthWeekday(weekday, everyWeek) | nthWeekday(weekday, occurrence)
	if day+7 > monthLength {
		matching |= nthWeekday(weekday, lastWeek)
	}
	return matching
}

func daysIn(year int, month time.Month) int {
	// Day 0 of the next month is the last day of this one.
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

func (f fields) matchesDate(date time.Time) bool {
	year, month, day := date.Date()
	if !f.months.has(int(month)) {
		return false
	}
	monthLength := daysIn(year, month)
	dayMatches := f.days.intersects(dayBits(day, monthLength))
	weekdayMatches := f.weekdays.intersects(weekdayBits(date.Weekday(), day, monthLength))
	if f.eitherDay {
		return dayMatches || weekdayMatches
	}
	return dayMatches && weekdayMatches
}

// hasDateForEveryLease reports whether some day item and some month item together match a date that
// exists, for every outcome of H. An H among the weekdays makes no difference, because it always
// yields a plain weekday.
func (f fields) hasDateForEveryLease(days, months itemList) bool {
	weekdays := f.weekdays
	if f.eitherDay {
		if weekdays != 0 {
			return true // Any weekday occurs in any month. Even February has a fifth Monday in some years.
		}
		weekdays = ^set(0) // Only the days of the month can match, and on any weekday.
	}
	for _, monthItem := range months {
		var daysByOutcome []set
		for _, outcome := range monthItem {
			daysByOutcome = append(daysByOutcome, possibleDays(outcome, weekdays))
		}
		for _, dayItem := range days {
			if allIntersect(dayItem, daysByOutcome) {
				return true
			}
		}
	}
	return false
}

// allIntersect reports whether each set of as shares a value with each set of bs.
func allIntersect(as, bs []set) bool {
	for _, a := range as {
		for _, b := range bs {
			if !a.intersects(b) {
				return false
			}
		}
	}
	return true
}

// possibleDays returns the days that match the weekdays in one of the months, in at least one year.
// Every date falls on every weekday in some leap year, and in some common year.
func possibleDays(months, weekdays set) set {
	const leapYear, commonYear = 2000, 2001
	var possible set
	for month := time.January; month <= time.December; month++ {
		if months.has(int(month)) {
			possible |= possibleDaysInMonth(daysIn(leapYear, month), weekdays)
			possible |= possibleDaysInMonth(daysIn(commonYear, month), weekdays)
		}
	}
	return possible
}

func possibleDaysInMonth(monthLength int, weekdays set) set {
	var possible set
	for day := 1; day <= monthLength; day++ {
		for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
			if weekdays.intersects(weekdayBits(weekday, day, monthLength)) {
				possible |= dayBits(day, monthLength)
			}
		}
	}
	return possible
}
