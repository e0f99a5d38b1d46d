// Package priority implements --priority. It orders candidates by a number or a version, and lets a
// higher one preempt a lower one. A priority whose terms fail must wait before it preempts again.
//
// Read priority.go for the order, then preempt.go, and then failures.go.
package priority

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxLength limits a Priority's text, which is stored on the Lease.
const maxLength = 64

// A Priority is a whole number or a version. The zero Priority ranks below all others.
type Priority struct {
	text string
	// For v1.10.0-rc.1, release is {"1", "10", "0"} and prerelease is {"rc", "1"}.
	release    []string
	prerelease []string
}

// Parse reads text such as 7, 1.10 or v1.10.0-rc.1. Numbers may have any length, missing ones count
// as 0, and build metadata after a "+" does not affect the order.
func Parse(text string) (Priority, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if len(text) > maxLength {
		return Priority{}, fmt.Errorf("is longer than %d characters", maxLength)
	}
	version, build := cutSuffixParts(strings.TrimPrefix(text, "v"), "+")
	numbers, prerelease := cutSuffixParts(version, "-")
	release := strings.Split(numbers, ".")
	if !every(release, isNumber) || !every(prerelease, isIdentifier) || !every(build, isIdentifier) {
		return Priority{}, fmt.Errorf("%q is not a whole number or a version; write it like 7, 1.10 or v1.10.0-rc.1",
			text)
	}
	return Priority{text: text, release: release, prerelease: prerelease}, nil
}

// cutSuffixParts cuts text at the first separator, and splits what follows it at each dot.
func cutSuffixParts(text, separator string) (before string, parts []string) {
	before, suffix, found := strings.Cut(text, separator)
	if !found {
		return text, nil
	}
	return before, strings.Split(suffix, ".")
}

// Stored parses a priority from an annotation. Invalid text counts as no priority.
func Stored(text string) Priority {
	if text == "" {
		return Priority{} // The usual case, which need not allocate an error.
	}
	p, _ := Parse(text)
	return p
}

func (p Priority) String() string { return p.text }

// IsZero reports whether p is no priority at all.
func (p Priority) IsZero() bool { return p.text == "" }

// Compare orders priorities as semantic versions are ordered. It is positive if p is the higher.
func (p Priority) Compare(q Priority) int {
	switch {
	case p.IsZero() && q.IsZero():
		return 0
	case p.IsZero():
		return -1
	case q.IsZero():
		return 1
	}
	if order := compareReleases(p.release, q.release); order != 0 {
		return order
	}
	return comparePrereleases(p.prerelease, q.prerelease)
}

func compareReleases(a, b []string) int {
	for i := range max(len(a), len(b)) {
		if order := compareNumbers(numberAt(a, i), numberAt(b, i)); order != 0 {
			return order
		}
	}
	return 0
}

func numberAt(numbers []string, i int) string {
	if i < len(numbers) {
		return numbers[i]
	}
	return "0"
}

func comparePrereleases(a, b []string) int {
	if len(a) == 0 || len(b) == 0 {
		return cmp.Compare(len(b), len(a)) // A final release ranks above its prereleases.
	}
	return slices.CompareFunc(a, b, compareIdentifiers)
}

// compareIdentifiers ranks a number below any other identifier.
func compareIdentifiers(a, b string) int {
	switch {
	case isNumber(a) && isNumber(b):
		return compareNumbers(a, b)
	case isNumber(a):
		return -1
	case isNumber(b):
		return 1
	default:
		return strings.Compare(a, b)
	}
}

// compareNumbers works on the digits, because a number may not fit in any integer type.
func compareNumbers(a, b string) int {
	a = strings.TrimLeft(a, "0")
	b = strings.TrimLeft(b, "0")
	if len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return strings.Compare(a, b)
}

func isNumber(s string) bool { return consistsOf(s, "0123456789") }

func isIdentifier(s string) bool { return consistsOf(s, "0123456789abcdefghijklmnopqrstuvwxyz-") }

func consistsOf(s, characters string) bool { return s != "" && strings.Trim(s, characters) == "" }

func every(parts []string, isValid func(string) bool) bool {
	for _, part := range parts {
		if !isValid(part) {
			return false
		}
	}
	return true
}
