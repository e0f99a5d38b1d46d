package crontab

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"leaderexec/internal/calendar"
)

// nicknames are the words that cron accepts in place of the five time fields.
var nicknames = []string{"@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"}

var (
	monthPattern   = strings.Join(months, "|")
	weekdayPattern = strings.Join(weekdays, "|")
	// timeLike matches a word made only of what time fields contain. Such a word is safe to quote in an
	// error, because it cannot reveal much of a command or a password.
	timeLike = lazyRegexp(`^(?i:[-0-9*,/?~#()hl]|` + monthPattern + `|` + weekdayPattern + `)+$`)
	// sixthField matches a year, or a day of the week that a leading field of seconds has displaced.
	sixthField = lazyRegexp(`^(?i:\*.*|(\?|[0-9]+|` + weekdayPattern + `)([-0-9,/#l]|` + weekdayPattern + `)*)$`)
)

// cutSpec returns the schedule that a job's line starts with, and the text after it.
func cutSpec(line string) (spec, rest string, err error) {
	first, rest := cutWord(line)
	switch {
	case line[0] == '-':
		return "", "", errors.New(`starts with "-", which keeps cronie from logging the job; remove it`)
	case first == "@every":
		return cutPeriod(rest)
	case line[0] == '@':
		return first, rest, checkNickname(first)
	default:
		return cutFields(line)
	}
}

// cutFields is cutSpec for a line that starts with five time fields.
func cutFields(line string) (spec, rest string, err error) {
	words := make([]string, len(fields))
	rest = line
	for i, f := range fields {
		words[i], rest = cutWord(rest)
		if err := f.check(strings.ToLower(words[i])); err != nil {
			return "", "", err
		}
	}
	if sixth, _ := cutWord(rest); sixthField().MatchString(sixth) {
		return "", "", errors.New("has a sixth time field, but there is none for seconds or years; " +
			"give five, from the minute to the day of the week")
	}
	spec = strings.Join(words, " ")
	_, err = calendar.Parse(spec)
	return spec, rest, err
}

// cutPeriod is cutSpec for the text after @every. No cron daemon has that form, but it is the only way
// to give a job more than one tick a minute.
func cutPeriod(text string) (spec, rest string, err error) {
	spec, rest = cutWord(text)
	period, err := time.ParseDuration(spec)
	if err != nil || period < time.Second || period%time.Second != 0 {
		return "", "", errors.New("has no whole number of seconds, minutes or hours after @every; " +
			"write it like @every 30s or @every 36h")
	}
	return spec, rest, nil
}

func checkNickname(word string) error {
	if slices.Contains(nicknames, word) {
		return nil
	}
	if strings.EqualFold(word, "@reboot") {
		return errors.New("has @reboot, which is not a time that hosts share; " +
			"run that command by itself, with leaderexec if only one host should")
	}
	return fmt.Errorf("starts with an @ word that cron does not know; write five time fields, or one of %s",
		strings.Join(nicknames, ", "))
}

// looksLikeJob reports whether words have the shape of a schedule and a command, even if the schedule
// has a mistake.
func looksLikeJob(words []string) bool {
	first := strings.ToLower(words[0])
	if slices.Contains(nicknames, first) || first == "@every" || first == "@reboot" {
		return len(words) > 1
	}
	isNotTime := func(word string) bool { return !timeLike().MatchString(word) }
	// Only six words are examined, since this is called for every position in a line of any length.
	firstSix := words[:min(len(words), len(fields)+1)]
	return slices.IndexFunc(firstSix, isNotTime) == len(fields)
}
