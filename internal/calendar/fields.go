package calendar

import (
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// MaxLength is room for every minute and hour to be listed.
const MaxLength = 512

// ErrNoCalendar is for one word that names no calendar, and so may be a duration.
var ErrNoCalendar = errors.New("names no calendar")

const example = `like "30 2 * * mon-fri"`

var named = map[string]string{
	"day": "0 0 * * *", "week": "0 0 * * mon", "month": "0 0 1 * *",
	"1d": "0 0 * * *", "1w": "0 0 * * mon", "1mo": "0 0 1 * *",
	"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * sun",
	"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
}

// A set has a bit for each value that a field matches.
type set uint64

func (s set) has(value int) bool { return s&(1<<value) != 0 }

// fields are those of a crontab line.
type fields struct {
	// days may have lastDay too, and weekdays the bits of [nthWeekday].
	minutes, hours, days, months, weekdays set
	// eitherDay is cron's rule for two day fields that do not start with a star.
	eitherDay bool
	// repeats has a time that a clock change repeats tick twice.
	repeats bool
}

// String is part of the stored format, through [Schedule.Sum].
func (f fields) String() string {
	return fmt.Sprintf("%x %x %x %x %x %t %t", f.minutes, f.hours, f.days, f.months, f.weekdays, f.eitherDay, f.repeats)
}

// times yields each time of day that matches.
func (f fields) times() iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		for hour := range 24 {
			for minute := 0; minute < 60 && f.hours.has(hour); minute++ {
				if f.minutes.has(minute) && !yield(time.Duration(hour*60+minute)*time.Minute) {
					return
				}
			}
		}
	}
}

// A column is a field's place in the line.
type column struct {
	name, forms string
	least, most int
	option      cron.ParseOption
	in          func(*cron.SpecSchedule) uint64
}

var columns = [...]column{
	{"minute", "0 to 59, like 30, 0,30, */15 or H", 0, 59, cron.Minute, func(s *cron.SpecSchedule) uint64 { return s.Minute }},
	{"hour", "0 to 23, like 2, 9-17, */6 or H(0-5)", 0, 23, cron.Hour, func(s *cron.SpecSchedule) uint64 { return s.Hour }},
	{"day of the month", "1 to 31, like 1, 1,15, L or *", 1, 31, cron.Dom, func(s *cron.SpecSchedule) uint64 { return s.Dom }},
	{"month", "1 to 12 or jan to dec, like 1, jan-mar or */3", 1, 12, cron.Month, func(s *cron.SpecSchedule) uint64 { return s.Month }},
	{"day of the week", "0 to 7 or sun to sat, like 0, mon-fri, mon#2, friL or *", 0, 6, cron.Dow, func(s *cron.SpecSchedule) uint64 { return s.Dow }},
}

// parse reads one field, so that an error can name it.
func (c column) parse(text string) (items list, err error) {
	// Alone, a step that is longer than the field does not do what it says. In a list it is an idiom.
	if step, _ := strconv.Atoi(strings.TrimPrefix(text, "*/")); step > c.size() && strings.HasPrefix(text, "*/") {
		return nil, fmt.Errorf("has %.40q for the %s, which would tick only at %d; for a longer step write a duration, like 90m", text, c.name, c.least)
	}
	if text == "?" {
		text = "*"
	}
	for item := range strings.SplitSeq(text, ",") {
		if rest, hashed := strings.CutPrefix(item, "h"); hashed {
			options, ok := c.parseHashed(rest)
			if !ok {
				return nil, fmt.Errorf("has %.40q for the %s; write H, H/STEP, H(FROM-TO) or H(FROM-TO)/STEP, within %d to %d and with a step that fits the range", text, c.name, c.least, c.most)
			}
			items = append(items, options)
			continue
		}
		values, ok := c.parseRelative(item)
		if !ok {
			values, ok = c.parseItem(item)
		}
		if !ok {
			return nil, c.invalid(text)
		}
		items = append(items, choice{values})
	}
	return items, nil
}

func (c column) invalid(text string) error {
	return fmt.Errorf("has %.40q for the %s; that field takes %s", text, c.name, c.forms)
}

func (c column) size() int { return c.most - c.least + 1 }

// parseItem has the library read a range, and takes the steps itself: the library miscounts
// those of a range that wraps or has Sunday, and refuses those that are longer than their range.
func (c column) parseItem(item string) (values set, ok bool) {
	span, stepText, stepped := strings.Cut(item, "/")
	all, ok := c.parseRange(span)
	if !stepped || !ok {
		return all, ok
	}
	step, err := strconv.ParseUint(stepText, 10, 16)
	from, _, bounded := strings.Cut(span, "-")
	starts, _ := c.parseRange(from)
	first := bits.TrailingZeros64(uint64(starts))
	if endsWeek := c.option == cron.Dow && span == "7"; !bounded && !endsWeek {
		all = set(1<<(c.most+1) - 1<<first) // To the end of the field, as in Kubernetes.
	}
	if err != nil || step == 0 {
		return 0, false
	}
	for offset := 0; offset < c.size(); offset += int(step) {
		values |= all & (1 << (c.least + (first-c.least+offset)%c.size()))
	}
	return values, true
}

func (c column) parseRange(text string) (set, bool) {
	parsed, err := cron.MustNewParser(c.option).Parse(text)
	// The library reads "*-5" as a star.
	if spec, ok := parsed.(*cron.SpecSchedule); ok && err == nil && !strings.Contains(text, "*-") {
		return set(c.in(spec)) & (1<<(c.most+1) - 1), true
	}
	return 0, false
}

// Parse reads a calendar's name or five crontab fields, for UTC. Its errors quote one
// word at most, since a line that was pasted whole has a command's arguments.
// Every H has some value, but a Lease has its own only after [Schedule.For].
func Parse(text string) (Schedule, error) { return parseFor(text, "") }

func parseFor(text, lease string) (Schedule, error) {
	if len(text) > MaxLength {
		return Schedule{}, fmt.Errorf("is longer than %d bytes; give only the five fields, %s", MaxLength, example)
	}
	words := strings.Fields(strings.ToLower(text))
	s := Schedule{text: strings.Join(words, " ")}
	if line, found := named[s.text]; found {
		words = strings.Fields(line)
	} else if err := checkShape(words); err != nil {
		return Schedule{}, err
	}
	f := &s.fields
	restricted := func(word string) bool { return word[0] != '*' && word != "?" }
	f.eitherDay = restricted(words[2]) && restricted(words[4])
	f.repeats = strings.Contains(words[1], "*") || strings.Contains(words[1], "h/")
	var lists [len(columns)]list
	for i, into := range [...]*set{&f.minutes, &f.hours, &f.days, &f.months, &f.weekdays} {
		var err error
		if lists[i], err = columns[i].parse(words[i]); err != nil {
			return Schedule{}, err
		}
		// The library takes a range that wraps from past the field's end, which may leave no value. One day field can make up for the other.
		*into = lists[i].pick(draw(lease, i))
		if *into == 0 && (!f.eitherDay || into != &f.days && into != &f.weekdays) {
			return Schedule{}, columns[i].invalid(words[i])
		}
	}
	switch days, months := lists[2], lists[3]; {
	case f.alwaysHasDate(days, months):
		return s, nil
	case days.hashed() || months.hashed():
		return Schedule{}, fmt.Errorf(`would never tick for some Leases: H can give the day of the month %.40q and the month %.40q a date that does not occur; narrow its range, like H(1-28)`, words[2], words[3])
	case !f.weekdays.hasPlainWeekday():
		return Schedule{}, fmt.Errorf(`never ticks: the day of the week %.40q does not fall on the day of the month %.40q; write * for the day of the month`, words[4], words[2])
	}
	return Schedule{}, fmt.Errorf(`never ticks: the month %.40q has no day of the month %.40q; give a date that exists, like "0 0 28 feb *"`, words[3], words[2])
}

func checkShape(words []string) error {
	const five = "give five fields (minute, hour, day of the month, month, day of the week), " + example
	if len(words) == 0 {
		return errors.New("is empty; " + five)
	}
	_, known := named[words[0]]
	switch first := words[0]; {
	case strings.HasPrefix(first, "tz=") || strings.HasPrefix(first, "cron_tz="):
		return errors.New("starts with a time zone; give that with --timezone, and here only the fields, " + example)
	case strings.ContainsAny(first, `"'`):
		return errors.New("has quotes that no shell has removed; leave them out")
	case known:
		return fmt.Errorf("has more after %s; give that word alone, and the command after --", first)
	case first == "@every":
		return errors.New("has @every; give just the duration, like 5m")
	case first[0] == '@':
		return fmt.Errorf("has %.40q, which is no series of times; choose from @hourly, @daily, @weekly, @monthly, @yearly", first)
	case len(words) == 1:
		return ErrNoCalendar
	case strings.Contains(strings.Join(words[:min(len(words), len(columns)+1)], " "), ", "):
		return errors.New(`has a space after a comma, which starts a new field; leave it out, like "30 2 * * mon,wed"`)
	case len(words) < len(columns):
		return fmt.Errorf("has %d words, and none for the %s; %s, or a duration in one word, like 5m", len(words), columns[len(words)].name, five)
	case len(words) == len(columns):
		return nil
	}
	sixth := words[len(columns)]
	if _, err := columns[len(columns)-1].parse(sixth); err == nil || strings.Trim(sixth, "0123456789*,-") == "" {
		return errors.New("has a sixth field, but there is none for seconds or years; " + five + ", or a duration like 30s")
	}
	return errors.New("has a command after the day of the week; give only the five fields, " + example + ", and the command after --")
}
