package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"sync"
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/feature/hold"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/supervisor"
)

const (
	// maxDurationLength is far more characters than any real duration has. It bounds the memory that
	// expandDaysAndWeeks uses.
	maxDurationLength = 100
)

var errMinuteOrMonth = errors.New("has M, which could be minutes or months; " +
	"write m for minutes, days as in 30d, or month for a period")

// duration parses what [time.ParseDuration] does, and also days, weeks and a bare number of seconds.
func duration(text string) (time.Duration, error) {
	word := normalized(text)
	if len(word) > maxDurationLength {
		return 0, notADurationError(text)
	}
	if isBareNumber(word) {
		word += "s"
	}
	// A capital M clearly means minutes only next to hours or seconds, as in 1M30S.
	onlyMinutesOrLonger := strings.Trim(word, "0123456789.mdw") == ""
	if strings.Contains(text, "M") && onlyMinutesOrLonger {
		return 0, fmt.Errorf("%s %w", Quoted(text), errMinuteOrMonth)
	}
	d, err := time.ParseDuration(expandDaysAndWeeks(word))
	if err != nil || d < 0 {
		return 0, notADurationError(text)
	}
	return d, nil
}

func notADurationError(text string) error {
	return fmt.Errorf("%s is not a duration of up to 290 years; write it like 15, 0.5, 1m30s, 24h or 2d12h",
		Quoted(text))
}

func isBareNumber(word string) bool { return strings.Trim(word, "0123456789.") == "" }

var daysOrWeeks = lazyRegexp(`[0-9.]+[dw]`)

// expandDaysAndWeeks rewrites "2d" as "2h" repeated 24 times. ParseDuration has no such units, but it
// adds up a repeated one, and so handles fractions and overflow for us.
func expandDaysAndWeeks(word string) string {
	return daysOrWeeks().ReplaceAllStringFunc(word, func(part string) string {
		number, unit := part[:len(part)-1], part[len(part)-1]
		hours := 24
		if unit == 'w' {
			hours = 7 * 24
		}
		return strings.Repeat(number+"h", hours)
	})
}

// lazyRegexp compiles a pattern on first use, so that runs which do not need it start faster.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func positiveDuration(text string) (time.Duration, error) {
	d, err := duration(text)
	if err == nil && d < time.Millisecond {
		return 0, fmt.Errorf("%s is too short; give 1ms or more", Quoted(text))
	}
	return d, err
}

// holdDuration parses the length of a hold or a pause.
func holdDuration(text string) (time.Duration, error) {
	d, err := positiveDuration(text)
	if err == nil && d > hold.Max {
		return 0, fmt.Errorf("%s is too long; give at most 366d", Quoted(text))
	}
	return d, err
}

func jitterDuration(text string) (time.Duration, error) {
	d, err := duration(text)
	if err == nil && d > schedule.MaxJitter {
		return 0, fmt.Errorf("%s is too long; give at most 24h", Quoted(text))
	}
	return d, err
}

func retryDelay(text string) (time.Duration, error) {
	d, err := duration(text)
	if err == nil && d > runs.MaxRetryDelay {
		return 0, fmt.Errorf("%s is too long; give at most 24h", Quoted(text))
	}
	return d, err
}

// ageDuration parses --older-than. It rejects a bare number, which means seconds everywhere else but
// would probably be meant as days here.
func ageDuration(text string) (time.Duration, error) {
	if isBareNumber(normalized(text)) {
		return 0, fmt.Errorf("%s has no unit; write it like 30d or 12h", Quoted(text))
	}
	return positiveDuration(text)
}

// durationOr returns a parser that also accepts a word for "no limit", such as "forever".
func durationOr(unlimited string) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		if normalized(text) == unlimited {
			return supervisor.Forever, nil
		}
		d, err := duration(text)
		if err != nil && !errors.Is(err, errMinuteOrMonth) {
			return 0, fmt.Errorf("%w, or as %q", err, unlimited)
		}
		return d, err
	}
}

// setLinger parses --linger, which is a duration, "forever" or "detach".
func setLinger(c *Config, text string) error {
	if normalized(text) == "detach" {
		c.Detach = true
		return nil
	}
	length, err := durationOr("forever")(text)
	if errors.Is(err, errMinuteOrMonth) {
		return err
	}
	if err != nil {
		return fmt.Errorf(`%w or "detach"`, err)
	}
	c.Linger = &length
	return nil
}

// wholeSeconds returns a parser for a duration that a Lease stores as an int32 number of seconds.
func wholeSeconds(least int) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := duration(text)
		if err != nil {
			return 0, err
		}
		inRange := d >= time.Duration(least)*time.Second && d <= math.MaxInt32*time.Second
		if !inRange || d%time.Second != 0 {
			return 0, fmt.Errorf("%s is not valid: the Lease stores whole seconds; "+
				"give %d or more of them, up to 68 years", Quoted(text), least)
		}
		return d, nil
	}
}

// parseSchedule parses a SPEC: a calendar schedule, or else a duration.
func parseSchedule(text string) (calendar.Schedule, error) {
	parsed, err := calendar.Parse(text)
	if !errors.Is(err, calendar.ErrNoCalendar) {
		return parsed, err
	}
	if _, err := duration(text); err != nil && !errors.Is(err, errMinuteOrMonth) {
		return parsed, fmt.Errorf("%s is neither a calendar nor a duration; "+
			`write day, week, month, @hourly, @yearly, 15m, or five fields in quotes like "30 2 * * *"`, Quoted(text))
	}
	period, err := wholeSeconds(1)(text)
	if err != nil {
		return parsed, err
	}
	return calendar.Every(period), nil
}
