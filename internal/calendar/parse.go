package calendar

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxLength limits a spec, in bytes. It is long enough to list every minute and hour.
const MaxLength = 512

// ErrNoCalendar means that the spec is a single word, but not a name such as "day" or "@hourly".
// The caller may try to parse it as a duration.
var ErrNoCalendar = errors.New("names no calendar")

// Parts of several error messages.
const (
	likeExample    = `like "30 2 * * mon-fri"`
	giveFiveFields = "give five fields (minute, hour, day of the month, month, day of the week), " + likeExample
)

// namedSpecs maps each name to the fields that it stands for.
var namedSpecs = map[string]string{
	"day":       "0 0 * * *",
	"1d":        "0 0 * * *",
	"week":      "0 0 * * mon",
	"1w":        "0 0 * * mon",
	"month":     "0 0 1 * *",
	"1mo":       "0 0 1 * *",
	"@hourly":   "0 * * * *",
	"@daily":    "0 0 * * *",
	"@midnight": "0 0 * * *",
	"@weekly":   "0 0 * * sun",
	"@monthly":  "0 0 1 * *",
	"@yearly":   "0 0 1 1 *",
	"@annually": "0 0 1 1 *",
}

// Parse reads five crontab fields, or a name such as "day". The schedule is in UTC, and each H has
// an arbitrary value until [Schedule.For] is called.
//
// An error continues a sentence about the spec. It quotes only single fields, because the user may
// have pasted a whole crontab line, whose command may contain secrets.
func Parse(text string) (Schedule, error) { return parseForLease(text, "") }

func parseForLease(text, leaseName string) (Schedule, error) {
	if len(text) > MaxLength {
		return Schedule{}, fmt.Errorf("is longer than %d bytes; give only the five fields, %s", MaxLength, likeExample)
	}
	words := strings.Fields(strings.ToLower(text))
	normalized := strings.Join(words, " ")
	if line, isNamed := namedSpecs[normalized]; isNamed {
		words = strings.Fields(line)
	}
	if err := checkShape(words); err != nil {
		return Schedule{}, err
	}
	parsed, err := parseFields(words, leaseName)
	if err != nil {
		return Schedule{}, err
	}
	return Schedule{text: normalized, fields: parsed}, nil
}

// parseFields parses exactly five words.
func parseFields(words []string, leaseName string) (fields, error) {
	eitherDay := isRestricted(words[dayField]) && isRestricted(words[weekdayField])

	var items [fieldCount]itemList
	var values [fieldCount]set
	for i, c := range columns {
		var err error
		items[i], err = c.parse(words[i])
		if err != nil {
			return fields{}, err
		}
		values[i] = items[i].resolve(fieldHash(leaseName, i))

		// The library accepts a range that starts past the end of the field, like "60-0/9", which
		// may match nothing. That is harmless only if the other day field can match instead.
		mayBeEmpty := eitherDay && (i == dayField || i == weekdayField)
		if values[i] == 0 && !mayBeEmpty {
			return fields{}, c.invalidError(words[i])
		}
	}

	f := fields{
		minutes:   values[minuteField],
		hours:     values[hourField],
		days:      values[dayField],
		months:    values[monthField],
		weekdays:  values[weekdayField],
		eitherDay: eitherDay,
		// A job that runs every few hours all day continues through a repeated hour. One with
		// fixed hours runs only once.
		ticksInRepeatedHour: strings.Contains(words[hourField], "*") || strings.Contains(words[hourField], "h/"),
	}
	if !f.hasDateForEveryLease(items[dayField], items[monthField]) {
		usesHash := items[dayField].usesHash() || items[monthField].usesHash()
		return fields{}, noDateError(words, f, usesHash)
	}
	return f, nil
}

// isRestricted reports whether a day field counts as restricted, for cron's rule in fields.eitherDay.
func isRestricted(word string) bool {
	return !strings.HasPrefix(word, "*") && word != "?"
}

// noDateError explains why the day and month fields match no date that exists.
func noDateError(words []string, f fields, usesHash bool) error {
	days, months, weekdays := words[dayField], words[monthField], words[weekdayField]
	switch {
	case usesHash:
		return fmt.Errorf("would never run for some Leases: H can give the day of the month %.40q and the month "+
			"%.40q a date that does not occur; narrow its range, like H(1-28)", days, months)
	case !f.weekdays.hasPlainWeekday():
		return fmt.Errorf("never runs: the day of the week %.40q does not fall on the day of the month %.40q; "+
			"write * for the day of the month", weekdays, days)
	default:
		return fmt.Errorf("never runs: the month %.40q has no day of the month %.40q; give a date that exists, "+
			`like "0 0 28 feb *"`, months, days)
	}
}

// checkShape accepts five words. For anything else it names the likely mistake.
func checkShape(words []string) error {
	if len(words) == 0 {
		return errors.New("is empty; " + giveFiveFields)
	}
	if err := checkFirstWord(words[0]); err != nil {
		return err
	}
	switch {
	case len(words) == 1:
		return ErrNoCalendar
	case hasSpaceAfterComma(words):
		return errors.New(`has a space after a comma, which starts a new field; leave it out, like "30 2 * * mon,wed"`)
	case len(words) < fieldCount:
		return fmt.Errorf("has %d words, and none for the %s; %s, or a duration in one word, like 5m",
			len(words), columns[len(words)].name, giveFiveFields)
	case len(words) == fieldCount:
		return nil
	case looksLikeField(words[fieldCount]):
		return errors.New("has a sixth field, but there is none for seconds or years; " +
			giveFiveFields + ", or a duration like 30s")
	default:
		return errors.New("has a command after the day of the week; give only the five fields, " +
			likeExample + ", and the command after --")
	}
}

// checkFirstWord rejects a first word that cannot be the minute field.
func checkFirstWord(word string) error {
	_, isNamed := namedSpecs[word]
	switch {
	case strings.HasPrefix(word, "tz="), strings.HasPrefix(word, "cron_tz="):
		return errors.New("starts with a time zone; give that with --timezone, and here only the fields, " +
			likeExample)
	case strings.ContainsAny(word, `"'`):
		return errors.New("has quotes that no shell has removed; leave them out")
	case isNamed: // A name on its own has already been replaced by its fields.
		return fmt.Errorf("has more after %s; give that word alone, and the command after --", word)
	case word == "@every":
		return errors.New("has @every; give just the duration, like 5m")
	case strings.HasPrefix(word, "@"):
		return fmt.Errorf("has %.40q, which is not a repeating schedule; choose from @hourly, @daily, @weekly, "+
			"@monthly, @yearly", word)
	default:
		return nil
	}
}

// hasSpaceAfterComma reports whether a field ends in a comma and has another word after it.
func hasSpaceAfterComma(words []string) bool {
	followed := words[:min(len(words)-1, fieldCount)]
	return slices.ContainsFunc(followed, func(word string) bool { return strings.HasSuffix(word, ",") })
}

// looksLikeField reports whether a sixth word is a weekday, as in a spec that starts with seconds,
// or a year. Otherwise it is probably the start of a command.
func looksLikeField(word string) bool {
	_, err := columns[weekdayField].parse(word)
	isWeekday := err == nil
	isYear := strings.Trim(word, "0123456789*,-") == ""
	return isWeekday || isYear
}
