// Package priority orders candidates by a number or a version, and lets a higher one preempt a lower.
package priority

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxLength bounds a Priority's text.
const maxLength = 64

// A Priority is a whole number or a version. The zero Priority ranks below all others.
type Priority struct {
	text                string
	release, prerelease []string
}

// Parse reads 7, 1.10 or v1.10.0-rc.1. Numbers may have any length,
// missing ones count as 0, and what follows a "+" is ignored.
func Parse(text string) (Priority, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if len(text) > maxLength {
		return Priority{}, fmt.Errorf("is longer than %d characters", maxLength)
	}
	version, build, hasBuild := strings.Cut(strings.TrimPrefix(text, "v"), "+")
	release, prerelease, hasPrerelease := strings.Cut(version, "-")
	p := Priority{text: text, release: strings.Split(release, ".")}
	if hasPrerelease {
		p.prerelease = strings.Split(prerelease, ".")
	}
	if !every(p.release, isNumber) || !every(p.prerelease, isWord) || hasBuild && !every(strings.Split(build, "."), isWord) {
		return Priority{}, fmt.Errorf("%q is not a whole number or a version; write it like 7, 1.10 or v1.10.0-rc.1", text)
	}
	return p, nil
}

// Stored reads garbage as no priority.
func Stored(text string) Priority {
	if text == "" {
		return Priority{}
	}
	p, _ := Parse(text)
	return p
}

func (p Priority) String() string { return p.text }

// IsZero reports whether p is no priority at all.
func (p Priority) IsZero() bool { return p.text == "" }

// Compare orders priorities as semantic versions are ordered.
func (p Priority) Compare(q Priority) int {
	if p.IsZero() || q.IsZero() {
		return cmp.Compare(len(p.release), len(q.release))
	}
	for i := range max(len(p.release), len(q.release)) {
		if order := compareNumbers(numberAt(p.release, i), numberAt(q.release, i)); order != 0 {
			return order
		}
	}
	if len(p.prerelease) == 0 || len(q.prerelease) == 0 {
		return cmp.Compare(len(q.prerelease), len(p.prerelease)) // A release outranks its candidates.
	}
	return slices.CompareFunc(p.prerelease, q.prerelease, func(a, b string) int {
		switch {
		case isNumber(a) && isNumber(b):
			return compareNumbers(a, b)
		case isNumber(a):
			return -1
		case isNumber(b):
			return 1
		}
		return strings.Compare(a, b)
	})
}

func numberAt(numbers []string, i int) string {
	if i < len(numbers) {
		return numbers[i]
	}
	return "0"
}

func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

func isWord(s string) bool {
	return s != "" && strings.Trim(s, "0123456789abcdefghijklmnopqrstuvwxyz-") == ""
}

func every(parts []string, valid func(string) bool) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !valid(part) })
}
