package crontab

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A field describes one of the five time fields of a line.
type field struct {
	name string
	// examples is for error messages.
	examples    string
	least, most int
	// valueNames are the words for the field's values, starting with the least.
	valueNames []string
}

var (
	months   = strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")
	weekdays = strings.Fields("sun mon tue wed thu fri sat")
	fields   = [...]field{
		{name: "minute", examples: "30, 0,30 or */15", least: 0, most: 59},
		{name: "hour", examples: "2, 9-17 or */6", least: 0, most: 23},
		{name: "day of the month", examples: "1, 1,15 or *", least: 1, most: 31},
		{name: "month", examples: "1, jan-mar or *", least: 1, most: 12, valueNames: months},
		{name: "day of the week", examples: "0, mon-fri or *", least: 0, most: 6, valueNames: weekdays},
	}
)

// check runs before package calendar parses a field. It rejects forms that calendar would accept but
// on which cron daemons disagree, and text that calendar's errors must not quote.
func (f field) check(text string) error {
	isTimeLike := timeLike().MatchString(text)
	isFirstField := f.name == fields[0].name
	switch {
	case !isTimeLike && isFirstField:
		return errors.New("is not a job, a variable or a comment; " +
			"write five time fields and a command on one line, or NAME=value, or start it with #")
	case !isTimeLike:
		return fmt.Errorf("has no valid %s; write five time fields before the command, and that one like %s",
			f.name, f.examples)
	case strings.Contains(text, "~"):
		return fmt.Errorf("has a random range for the %s, but all hosts must agree on the time; "+
			"write H, or a range like H(%d-%d)", f.name, f.least, f.least+5)
	case strings.Contains(text, "?"):
		return fmt.Errorf("has ? for the %s, which cron does not know; write *", f.name)
	case strings.HasSuffix(text, ","):
		return fmt.Errorf("has a comma at the end of the %s; write a list without spaces, like 1,3", f.name)
	case f.hasOversizedStep(text):
		return fmt.Errorf("has a step for the %s that is longer than the field, so cron would use only %d; "+
			"write that, or list the times on several lines", f.name, f.least)
	}
	for item := range strings.SplitSeq(text, ",") {
		if err := f.checkItem(item); err != nil {
			return err
		}
	}
	return nil
}

// hasOversizedStep recognizes a field such as */90 for the minute.
func (f field) hasOversizedStep(text string) bool {
	stepText, hasStep := strings.CutPrefix(text, "*/")
	step, _ := strconv.Atoi(stepText) // It is 0 for other text, and the largest int for too many digits.
	return hasStep && step > f.most-f.least+1
}

// checkItem checks one item of a comma-separated list, which has the form FROM[-TO][/STEP].
func (f field) checkItem(item string) error {
	span, step, hasStep := strings.Cut(item, "/")
	fromText, toText, isRange := strings.Cut(span, "-")
	from, hasFrom := f.parseValue(fromText)
	to, hasTo := f.parseValue(toText)
	if !hasFrom {
		return nil // It is a star, H or L, or a mistake that package calendar explains.
	}
	if !f.allows(from) || (hasTo && !f.allows(to)) {
		return fmt.Errorf("has %.20q for the %s; that field takes %d to %d", item, f.name, f.least, f.most)
	}
	if hasStep && !isRange {
		return fmt.Errorf("has %.20q for the %s, a step without a range, which crons read differently; "+
			"give its end, like %d-%d/%.5s", item, f.name, min(from, f.most), f.most, step)
	}
	// In fri-sun, cronie counts Sunday as 7, unless a step follows.
	endsOnSunday := f.isSunday(to) && !hasStep
	if hasTo && from > to && !endsOnSunday {
		return fmt.Errorf("has %.20q for the %s, a range that wraps, which crons read differently; "+
			"list its values, or write two ranges, like %d-%d,%d-%d",
			item, f.name, min(from, f.most), f.most, f.least, to)
	}
	return nil
}

// parseValue parses a number, or a name such as "jan".
func (f field) parseValue(text string) (value int, ok bool) {
	if i := slices.Index(f.valueNames, text); i >= 0 {
		return f.least + i, true
	}
	value, err := strconv.Atoi(text)
	return value, err == nil
}

func (f field) allows(value int) bool {
	return (f.least <= value && value <= f.most) || f.isSunday(value)
}

// isSunday reports whether this is the day of the week, and value is one of Sunday's two numbers.
func (f field) isSunday(value int) bool {
	return slices.Equal(f.valueNames, weekdays) && (value == 0 || value == 7)
}
