package crontab

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"leaderexec/internal/calendar"
)

var nicknames = []string{"@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"}

// A field is one of a line's five times.
type field struct {
	name, forms string
	least, most int
	// words are the names of its values, from the least on.
	words []string
}

var (
	months   = strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")
	weekdays = strings.Fields("sun mon tue wed thu fri sat")
	fields   = [...]field{
		{"minute", "30, 0,30 or */15", 0, 59, nil},
		{"hour", "2, 9-17 or */6", 0, 23, nil},
		{"day of the month", "1, 1,15 or *", 1, 31, nil},
		{"month", "1, jan-mar or *", 1, 12, months},
		{"day of the week", "0, mon-fri or *", 0, 6, weekdays},
	}
)

var (
	// timeLike matches a word that is safe to quote, because it cannot be much of a command or a password.
	timeLike = pattern(`^(?i:[-0-9*,/?~#()hl]|` + strings.Join(slices.Concat(months, weekdays), "|") + `)+$`)
	// sixthField matches a day of the week that seconds have pushed along, or a year.
	sixthField = pattern(`^(?i:\*.*|(\?|[0-9]+|` + strings.Join(weekdays, "|") + `)([-0-9,/#l]|` + strings.Join(weekdays, "|") + `)*)$`)
)

// cutSpec returns the schedule that a job's line starts with, and the text after it.
func cutSpec(line string) (spec, rest string, err error) {
	switch line[0] {
	case '-':
		return "", "", errors.New(`starts with "-", which keeps cronie from logging the job; remove it`)
	case '@':
		if spec, rest = cutWord(line); spec == "@every" {
			return cutPeriod(rest)
		}
		return spec, rest, checkNickname(spec)
	}
	words := make([]string, len(fields))
	rest = line
	for i, f := range fields {
		words[i], rest = cutWord(rest)
		if err := f.check(strings.ToLower(words[i])); err != nil {
			return "", "", err
		}
	}
	if sixth, _ := cutWord(rest); sixthField().MatchString(sixth) {
		return "", "", errors.New("has a sixth time field, but there is none for seconds or years; give five, from the minute to the day of the week")
	}
	spec = strings.Join(words, " ")
	_, err = calendar.Parse(spec)
	return spec, rest, err
}

// startsWithJob reports whether some words have the shape of a schedule and a command, even with a mistake in the times.
func startsWithJob(words []string) bool {
	isOther := func(word string) bool { return !timeLike().MatchString(word) }
	if first := strings.ToLower(words[0]); slices.Contains(nicknames, first) || first == "@every" || first == "@reboot" {
		return len(words) > 1
	}
	return len(words) > len(fields) && !slices.ContainsFunc(words[:len(fields)], isOther) && isOther(words[len(fields)])
}

// cutPeriod reads what follows @every. No cron has that, and nothing else gives a job more than one tick a minute.
func cutPeriod(text string) (spec, rest string, err error) {
	spec, rest = cutWord(text)
	if period, err := time.ParseDuration(spec); err != nil || period < time.Second || period%time.Second != 0 {
		return "", "", errors.New("has no whole number of seconds, minutes or hours after @every; write it like @every 30s or @every 36h")
	}
	return spec, rest, nil
}

func checkNickname(word string) error {
	switch {
	case slices.Contains(nicknames, word):
		return nil
	case strings.EqualFold(word, "@reboot"):
		return errors.New("has @reboot, which is no time that hosts share; run that command by itself, with leaderexec if only one host should")
	}
	return fmt.Errorf("starts with an @ word that cron does not know; write five time fields, or one of %s", strings.Join(nicknames, ", "))
}

// check refuses what calendar would take but crons do not agree on, and what its errors must not quote.
func (f field) check(text string) error {
	switch {
	case !timeLike().MatchString(text) && f.name == fields[0].name:
		return errors.New("is not a job, a variable or a comment; write five time fields and a command on one line, or NAME=value, or start it with #")
	case !timeLike().MatchString(text):
		return fmt.Errorf("has no valid %s; write five time fields before the command, and that one like %s", f.name, f.forms)
	case strings.Contains(text, "~"):
		return fmt.Errorf("has a random range for the %s, but all hosts must agree on the time; write H, or a range like H(%d-%d)", f.name, f.least, f.least+5)
	case strings.Contains(text, "?"):
		return fmt.Errorf("has ? for the %s, which cron does not know; write *", f.name)
	case strings.HasSuffix(text, ","):
		return fmt.Errorf("has a comma at the end of the %s; write a list without spaces, like 1,3", f.name)
	}
	if step, _ := strconv.Atoi(strings.TrimPrefix(text, "*/")); strings.HasPrefix(text, "*/") && step > f.most-f.least+1 {
		return fmt.Errorf("has a step for the %s that is longer than the field, so cron would use only %d; write that, or list the times on several lines", f.name, f.least)
	}
	for item := range strings.SplitSeq(text, ",") {
		if err := f.checkItem(item); err != nil {
			return err
		}
	}
	return nil
}

func (f field) checkItem(item string) error {
	span, step, stepped := strings.Cut(item, "/")
	fromText, toText, bounded := strings.Cut(span, "-")
	from, fromOK := f.value(fromText)
	to, toOK := f.value(toText)
	switch {
	case !fromOK:
		return nil // A star, H, L, or a mistake that calendar explains.
	case !f.has(from) || toOK && !f.has(to):
		return fmt.Errorf("has %.20q for the %s; that field takes %d to %d", item, f.name, f.least, f.most)
	case stepped && !bounded:
		return fmt.Errorf("has %.20q for the %s, a step without a range, which crons read differently; give its end, like %d-%d/%.5s", item, f.name, min(from, f.most), f.most, step)
	case toOK && from > to && (stepped || !f.isSunday(to)): // In fri-sun, cronie counts Sunday as 7, but not if a step follows.
		return fmt.Errorf("has %.20q for the %s, a range that wraps, which crons read differently; list its values, or write two ranges, like %d-%d,%d-%d", item, f.name, min(from, f.most), f.most, f.least, to)
	}
	return nil
}

func (f field) has(value int) bool { return f.least <= value && value <= f.most || f.isSunday(value) }

func (f field) isSunday(value int) bool {
	return (value == 0 || value == 7) && slices.Equal(f.words, weekdays)
}

func (f field) value(text string) (int, bool) {
	if i := slices.Index(f.words, text); i >= 0 {
		return f.least + i, true
	}
	value, err := strconv.Atoi(text)
	return value, err == nil
}
