package calendar

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	cron "github.com/netresearch/go-cron"
)

// shortestMonth limits an H without a range, so that it skips no month.
const shortestMonth = 28

// A choice has the values of an item for each way that H can fall. An item without H has one option.
type choice []set

// alwaysMeets reports whether each option has a value in each of the sets.
func (c choice) alwaysMeets(sets []set) bool {
	for _, option := range c {
		if slices.ContainsFunc(sets, func(s set) bool { return s&option == 0 }) {
			return false
		}
	}
	return true
}

// A list has the items of a field.
type list []choice

func (l list) hashed() bool {
	return slices.ContainsFunc(l, func(item choice) bool { return len(item) > 1 })
}

func (l list) pick(draw uint64) (values set) {
	for _, item := range l {
		values |= item[draw%uint64(len(item))]
	}
	return values
}

// draw is part of the stored format: hosts that disagreed on it would tick at different times.
func draw(lease string, field int) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", field, lease))
	return binary.BigEndian.Uint64(sum[:])
}

// For returns the schedule with the values that H has for a Lease.
func (s Schedule) For(lease string) Schedule {
	// What Parse accepts is valid for every Lease, so only a duration fails here.
	if resolved, err := parseFor(s.text, lease); err == nil {
		s.fields = resolved.fields
	}
	return s
}

// parseHashed reads what follows an H: a range in brackets, a step, both or neither.
func (c column) parseHashed(text string) (choice, bool) {
	span, stepText, stepped := strings.Cut(text, "/")
	values := c.hashedRange(span)
	step := len(values)
	if stepped {
		given, err := strconv.ParseUint(stepText, 10, 16)
		if err != nil {
			return nil, false
		}
		step = int(given)
	}
	if step == 0 || step > len(values) {
		return nil, false
	}
	options := make(choice, step)
	for i, value := range values {
		options[i%step] |= 1 << value
	}
	return options, true
}

// hashedRange lists the values that H chooses from, in order. A bad range has none.
func (c column) hashedRange(span string) (values []int) {
	first, count := c.least, c.size()
	if c.option == cron.Dom {
		count = shortestMonth
	}
	if span != "" {
		inner, opened := strings.CutPrefix(span, "(")
		inner, closed := strings.CutSuffix(inner, ")")
		from, _, bounded := strings.Cut(inner, "-")
		all, ok := c.parseRange(inner)
		starts, startOK := c.parseRange(from)
		if !opened || !closed || !bounded || !ok || !startOK || strings.ContainsAny(inner, "*?") {
			return nil
		}
		first, count = bits.TrailingZeros64(uint64(starts)), bits.OnesCount64(uint64(all))
	}
	for offset := range count {
		values = append(values, c.least+(first-c.least+offset)%c.size())
	}
	return values
}
