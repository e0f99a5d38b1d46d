package calendar

import (
	"fmt"
	"strconv"
	"strings"

	cron "github.com/netresearch/go-cron"
)

// The positions of the fields in a crontab line.
const (
	minuteField = iota
	hourField
	dayField
	monthField
	weekdayField
	fieldCount
)

// A column describes what one field of a crontab line may contain.
type column struct {
	name string
	// help lists the accepted forms, for error messages.
	help            string
	lowest, highest int
	// option makes the library parse only this field, and valuesIn extracts the result.
	option   cron.ParseOption
	valuesIn func(*cron.SpecSchedule) uint64
}

var columns = [fieldCount]column{
	minuteField: {
		name:   "minute",
		help:   "0 to 59, like 30, 0,30, */15 or H",
		lowest: 0, highest: 59,
		option:   cron.Minute,
		valuesIn: func(s *cron.SpecSchedule) uint64 { return s.Minute },
	},
	hourField: {
		name:   "hour",
		help:   "0 to 23, like 2, 9-17, */6 or H(0-5)",
		lowest: 0, highest: 23,
		option:   cron.Hour,
		valuesIn: func(s *cron.SpecSchedule) uint64 { return s.Hour },
	},
	dayField: {
		name:   "day of the month",
		help:   "1 to 31, like 1, 1,15, L or *",
		lowest: 1, highest: 31,
		option:   cron.Dom,
		valuesIn: func(s *cron.SpecSchedule) uint64 { return s.Dom },
	},
	monthField: {
		name:   "month",
		help:   "1 to 12 or jan to dec, like 1, jan-mar or */3",
		lowest: 1, highest: 12,
		option:   cron.Month,
		valuesIn: func(s *cron.SpecSchedule) uint64 { return s.Month },
	},
	weekdayField: {
		name:   "day of the week",
		help:   "0 to 7 or sun to sat, like 0, mon-fri, mon#2, friL or *",
		lowest: 0, highest: 6,
		option:   cron.Dow,
		valuesIn: func(s *cron.SpecSchedule) uint64 { return s.Dow },
	},
}

func (c column) isDayOfMonth() bool { return c.option == cron.Dom }
func (c column) isDayOfWeek() bool  { return c.option == cron.Dow }

// size is the number of values that the field can have.
func (c column) size() int { return c.highest - c.lowest + 1 }

// advance returns the value that comes offset places after start, wrapping around at the end.
func (c column) advance(start, offset int) int {
	return c.lowest + (start-c.lowest+offset)%c.size()
}

// parse reads one field, in lower case. Each field is parsed separately so that an error can name it.
func (c column) parse(text string) (itemList, error) {
	if c.isOverlongStep(text) {
		return nil, fmt.Errorf("has %.40q for the %s, which would run only at %d; for a longer step write a "+
			"duration, like 90m", text, c.name, c.lowest)
	}
	if text == "?" {
		text = "*"
	}
	var items itemList
	for itemText := range strings.SplitSeq(text, ",") {
		if afterH, isHashed := strings.CutPrefix(itemText, "h"); isHashed {
			hashed, ok := c.parseHashed(afterH)
			if !ok {
				return nil, c.invalidHashError(text)
			}
			items = append(items, hashed)
			continue
		}
		values, ok := c.parseRelativeDate(itemText)
		if !ok {
			values, ok = c.parseSteppedRange(itemText)
		}
		if !ok {
			return nil, c.invalidError(text)
		}
		items = append(items, item{values})
	}
	return items, nil
}

// isOverlongStep reports whether the whole field is like "*/90" for the minutes, which does not
// mean every 90 minutes. Within a list such a step is allowed, because "*/100,1-7" is an idiom.
func (c column) isOverlongStep(text string) bool {
	stepText, isStep := strings.CutPrefix(text, "*/")
	if !isStep {
		return false
	}
	step, _ := strconv.Atoi(stepText) // This is 0 for a list, and the largest int on overflow.
	return step > c.size()
}

func (c column) invalidError(text string) error {
	return fmt.Errorf("has %.40q for the %s; that field takes %s", text, c.name, c.help)
}

func (c column) invalidHashError(text string) error {
	return fmt.Errorf("has %.40q for the %s; write H, H/STEP, H(FROM-TO) or H(FROM-TO)/STEP, "+
		"within %d to %d and with a step that fits the range", text, c.name, c.lowest, c.highest)
}

// parseSteppedRange reads a value, range or star, with an optional /STEP.
//
// It does not leave the step to the library, which miscounts in a range that wraps around or
// includes Sunday, and refuses a step that is longer than its range.
func (c column) parseSteppedRange(text string) (set, bool) {
	rangeText, stepText, hasStep := strings.Cut(text, "/")
	inRange, ok := c.parseRange(rangeText)
	if !ok || !hasStep {
		return inRange, ok
	}
	step, ok := parseStep(stepText)
	if !ok {
		return 0, false
	}

	// A range may wrap around, so its start need not be its lowest value.
	startText, _, hasEnd := strings.Cut(rangeText, "-")
	startSet, _ := c.parseRange(startText)
	start := startSet.lowest()

	// As in Kubernetes, "10/5" runs from 10 to the end of the field. The library turns weekday 7
	// into 0, but 7 is already at the end.
	isEndOfWeek := c.isDayOfWeek() && rangeText == "7"
	if !hasEnd && !isEndOfWeek {
		inRange = setOfRange(start, c.highest)
	}

	var values set
	for offset := 0; offset < c.size(); offset += step {
		values |= inRange & setOf(c.advance(start, offset))
	}
	return values, true
}

// parseStep reads the positive number that follows a slash.
func parseStep(text string) (int, bool) {
	step, err := strconv.ParseUint(text, 10, 16)
	return int(step), err == nil && step > 0
}

// parseRange has the library read a value, a range or a star.
func (c column) parseRange(text string) (set, bool) {
	if strings.Contains(text, "*-") {
		return 0, false // The library would read "*-5" as a star.
	}
	parsed, err := cron.MustNewParser(c.option).Parse(text)
	if err != nil {
		return 0, false
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return 0, false
	}
	// Mask out any bits that the library sets above the field's values.
	return set(c.valuesIn(spec)) & setOfRange(0, c.highest), true
}
