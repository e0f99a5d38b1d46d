package calendar

import (
	"math/bits"
	"slices"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// The bits for L and # are ones that no plain value has, so other schedules keep their sums.
const (
	// lastDay is L among the days of the month.
	lastDay set = 1
	// lastWeek is the n of a weekday's last time in a month.
	lastWeek = 6
)

// nthWeekday is the bit for a weekday's nth time in a month, or with an n of 0 for every time.
func nthWeekday(weekday time.Weekday, n int) set { return 1 << (7*n + int(weekday)) }

func (s set) hasPlainWeekday() bool { return s&(nthWeekday(time.Sunday, 1)-1) != 0 }

// parseRelative reads L, 5L or 1#2, whose dates depend on the month.
func (c column) parseRelative(item string) (set, bool) {
	if c.option != cron.Dow {
		return lastDay, c.option == cron.Dom && item == "l"
	}
	name, count, counted := strings.Cut(item, "#")
	name, last := strings.CutSuffix(name, "l")
	n := lastWeek
	if counted {
		n = slices.Index([]string{"1", "2", "3", "4", "5"}, count) + 1
	}
	if counted == last || n == 0 || strings.ContainsAny(name, "*?-/") {
		return 0, false
	}
	weekday, ok := c.parseRange(name)
	if !ok {
		return 0, false
	}
	return nthWeekday(time.Weekday(bits.TrailingZeros64(uint64(weekday))), n), true
}

// dayBits are those that match a day in a month of the given length.
func dayBits(day, length int) set {
	if day == length {
		return 1<<day | lastDay
	}
	return 1 << day
}

// weekdayBits are those that match a day in a month of the given length, if it falls on the weekday.
func weekdayBits(weekday time.Weekday, day, length int) set {
	matching := nthWeekday(weekday, 0) | nthWeekday(weekday, (day+6)/7)
	if day+7 > length {
		matching |= nthWeekday(weekday, lastWeek)
	}
	return matching
}

func daysIn(year int, month time.Month) int {
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

func (f fields) onDate(date time.Time) bool {
	year, month, day := date.Date()
	if !f.months.has(int(month)) {
		return false
	}
	length := daysIn(year, month)
	ofMonth, ofWeek := f.days&dayBits(day, length) != 0, f.weekdays&weekdayBits(date.Weekday(), day, length) != 0
	return ofMonth && ofWeek || f.eitherDay && (ofMonth || ofWeek)
}

// possibleDays are the days of a month that the weekdays allow in some year.
// Each date falls on every weekday in some leap year, and in some common year.
func (f fields) possibleDays(month time.Month) (possible set) {
	for _, length := range []int{daysIn(2000, month), daysIn(2001, month)} {
		for day := 1; day <= length; day++ {
			for weekday := range time.Saturday + 1 {
				if f.weekdays&weekdayBits(weekday, day, length) != 0 {
					possible |= dayBits(day, length)
				}
			}
		}
	}
	return possible
}

// alwaysHasDate reports whether an item of each list makes a date that occurs, whatever H stands for.
// An H among the weekdays makes no difference, as it is always a plain weekday.
func (f fields) alwaysHasDate(days, months list) bool {
	if f.eitherDay {
		if f.weekdays != 0 {
			return true // Even February has a fifth Monday at times.
		}
		f.weekdays = ^set(0)
	}
	for _, monthItem := range months {
		var possible []set
		for _, option := range monthItem {
			var inAny set
			for month := time.January; month <= time.December; month++ {
				if option.has(int(month)) {
					inAny |= f.possibleDays(month)
				}
			}
			possible = append(possible, inAny)
		}
		if slices.ContainsFunc(days, func(dayItem choice) bool { return dayItem.alwaysMeets(possible) }) {
			return true
		}
	}
	return false
}
