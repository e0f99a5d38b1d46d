package calendar

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// In a field, H stands for a value that is derived from a hash of the Lease's name. It spreads
// jobs over time, while all candidates for one Lease agree on the ticks.

// shortestMonth limits a day of the month that is an H without a range, so that no month is skipped.
const shortestMonth = 28

// An item is one element of a comma-separated field. It has one set of values for each possible
// outcome of H. An item without H has only one set.
type item []set

// An itemList is a whole field, before H is resolved.
type itemList []item

// usesHash reports whether the field's values depend on the Lease's name.
func (l itemList) usesHash() bool {
	return slices.ContainsFunc(l, func(outcomes item) bool { return len(outcomes) > 1 })
}

// resolve returns the field's values for the given hash.
func (l itemList) resolve(hash uint64) set {
	var values set
	for _, outcomes := range l {
		values |= outcomes[hash%uint64(len(outcomes))]
	}
	return values
}

// fieldHash must never change: releases that disagreed on it would tick at different times.
func fieldHash(leaseName string, field int) uint64 {
	hash := sha256.Sum256(fmt.Appendf(nil, "%d %s", field, leaseName))
	return binary.BigEndian.Uint64(hash[:])
}

// For returns the schedule with each H resolved for the named Lease.
func (s Schedule) For(leaseName string) Schedule {
	// A spec that Parse has accepted is valid for every Lease. So this fails only for a duration,
	// which has no H.
	if resolved, err := parseForLease(s.text, leaseName); err == nil {
		s.fields = resolved.fields
	}
	return s
}

// parseHashed reads what follows an H: an optional (FROM-TO), and then an optional /STEP.
func (c column) parseHashed(text string) (item, bool) {
	rangeText, stepText, hasStep := strings.Cut(text, "/")
	values := c.hashedRange(rangeText)
	if len(values) == 0 {
		return nil, false
	}
	step := len(values) // Without a step, each outcome is a single value.
	if hasStep {
		given, ok := parseStep(stepText)
		if !ok || given > len(values) {
			return nil, false
		}
		step = given
	}
	outcomes := make(item, step)
	for i, value := range values {
		outcomes[i%step] |= setOf(value)
	}
	return outcomes, true
}

// hashedRange lists in order the values from which H chooses. text is "(FROM-TO)", or empty for the
// whole field. An invalid range has no values.
func (c column) hashedRange(text string) []int {
	if text == "" && c.isDayOfMonth() {
		return c.sequence(c.lowest, shortestMonth)
	}
	if text == "" {
		return c.sequence(c.lowest, c.size())
	}

	rangeText, isOpened := strings.CutPrefix(text, "(")
	rangeText, isClosed := strings.CutSuffix(rangeText, ")")
	startText, _, hasEnd := strings.Cut(rangeText, "-")
	if !isOpened || !isClosed || !hasEnd || strings.ContainsAny(rangeText, "*?") {
		return nil
	}
	inRange, ok := c.parseRange(rangeText)
	if !ok {
		return nil
	}
	start, ok := c.parseRange(startText)
	if !ok {
		return nil
	}
	return c.sequence(start.lowest(), inRange.count())
}

// sequence lists count consecutive values from start, wrapping around at the end of the field.
func (c column) sequence(start, count int) []int {
	values := make([]int, count)
	for offset := range values {
		values[offset] = c.advance(start, offset)
	}
	return values
}
