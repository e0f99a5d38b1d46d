package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"leaderexec/internal/printable"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// This file has the parsers for switches, numbers and text. Others are in durations.go, addresses.go,
// names.go and hooks.go. All of them accept spaces or a carriage return around a value, and any
// letter case where case has no meaning. Their errors continue a sentence that starts with the name
// of the flag or variable.

// normalized returns text in lower case, without surrounding space.
func normalized(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// Quoted formats a value for an error message, truncating it if it is long.
func Quoted(text string) string {
	const limit = 80
	if len(text) > limit {
		return strconv.Quote(text[:limit]) + "..."
	}
	return strconv.Quote(text)
}

// NonEmpty trims the space around a value, and rejects an empty one.
func NonEmpty(text string) (string, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return "", errors.New("is empty; give it a value, or leave it out")
	}
	return text, nil
}

func parseSwitch(text string) (bool, error) {
	switch normalized(text) {
	case "true", "1", "yes", "on":
		return true, nil
	case "false", "0", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false", Quoted(text))
}

// isBoolean reports whether text is the word "true" or "false".
func isBoolean(text string) bool {
	word := normalized(text)
	return word == "true" || word == "false"
}

// oneOf returns a parser that accepts only the given words.
func oneOf[T ~string](choices []string) func(string) (T, error) {
	return func(text string) (T, error) {
		word := normalized(text)
		if word == "warning" {
			word = "warn" // Both are common names for the log level.
		}
		if !slices.Contains(choices, word) {
			return "", fmt.Errorf("%s is not known; choose from %s", Quoted(text), strings.Join(choices, ", "))
		}
		return T(word), nil
	}
}

// numberBetween returns a parser for a whole number in an inclusive range.
func numberBetween(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%s is not a whole number from %d to %d", Quoted(text), least, most)
		}
		return n, nil
	}
}

func sequenceNumber(text string) (uint64, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
	if err != nil {
		return 0, fmt.Errorf("%s is not a whole number from 0 to 2^63-1; "+
			"give one that grows with each release, such as CI's run number", Quoted(text))
	}
	return n, nil
}

// singleLine returns a parser for one line of text that takes at most limit bytes on the Lease.
func singleLine(limit int) func(string) (string, error) {
	return func(text string) (string, error) {
		text, err := NonEmpty(text)
		if err != nil {
			return "", err
		}
		if len(text) > limit || lease.StoredLength(text) > limit {
			return "", fmt.Errorf("is too long; shorten it to %d bytes, counting quotes and backslashes twice", limit)
		}
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return "", errors.New("has control characters or is not UTF-8; give one line of plain text")
		}
		return text, nil
	}
}

// Key parses any key that a Lease may have stored, even one that --once would reject.
func Key(text string) (string, error) { return singleLine(runs.MaxKeyLength)(text) }

// parseMessage joins several lines into one, because --message is often a commit message.
func parseMessage(text string) (string, error) {
	text = strings.Join(strings.Fields(text), " ")
	if text == "" {
		return "", nil
	}
	return singleLine(lease.MaxMessageLength)(printable.Escape(text))
}

// identifier returns a parser for a key or a revision. It rejects a placeholder, because every
// release would have the same one, and so be mistaken for the first.
func identifier(limit int) func(string) (string, error) {
	return func(text string) (string, error) {
		if err := checkNotPlaceholder(text); err != nil {
			return "", err
		}
		return singleLine(limit)(text)
	}
}

// What templates print for a missing value: within other text, or as the whole value.
var (
	missingValueMarks = []string{"<nil>", "%!", "<no value>", "<none>", "[object object]"}
	missingValueWords = []string{"null", "nil", "none", "undefined", `""`, "''"}
)

// checkNotPlaceholder rejects what a shell, the kubelet or a template leaves where a value is missing.
func checkNotPlaceholder(text string) error {
	word := normalized(text)
	contains := func(mark string) bool { return strings.Contains(word, mark) }
	switch {
	case contains("$(") || contains("${") || strings.HasPrefix(word, "$"):
		return fmt.Errorf("%s has an unexpanded variable; "+
			"in a manifest, write $(NAME) and define it in the container's env", Quoted(text))
	case contains("{{"):
		return fmt.Errorf("%s has an unexpanded template; render it first", Quoted(text))
	case slices.ContainsFunc(missingValueMarks, contains) || slices.Contains(missingValueWords, word):
		return fmt.Errorf("%s is what a template gives for a missing value; set the value that it names", Quoted(text))
	}
	return nil
}

// A PodLabel is the value of --label-pod.
type PodLabel struct{ Key, Value string }

func parsePodLabel(text string) (PodLabel, error) {
	key, value, found := strings.Cut(text, "=")
	label := PodLabel{Key: strings.TrimSpace(key), Value: strings.TrimSpace(value)}
	validKey := len(validation.IsQualifiedName(label.Key)) == 0
	validValue := len(validation.IsValidLabelValue(label.Value)) == 0
	if !found || !validKey || !validValue {
		return PodLabel{}, fmt.Errorf("%s is not a Kubernetes label; write it like role=leader", Quoted(text))
	}
	return label, nil
}
