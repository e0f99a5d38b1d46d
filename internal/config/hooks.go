package config

import (
	"encoding/json"
	"errors"
	"net/url"
	"strings"
)

// A Hook is the value of an --on-* flag or of a check's command. At most one field is set.
type Hook struct {
	// Words are a program to run and its arguments.
	Words []string
	// Address is a URL to fetch.
	Address *url.URL
}

// IsSet reports whether the option was given.
func (h Hook) IsSet() bool { return h.Words != nil || h.Address != nil }

// parseHook accepts an HTTP URL, a JSON array of strings, or else a script for sh. Its errors quote
// nothing, because a hook may contain a password.
func parseHook(text string) (Hook, error) {
	line, err := shellScript(text)
	if err != nil {
		return Hook{}, err
	}
	if isHTTP(line) {
		address, err := parseCheckURL(line)
		return Hook{Address: address}, err
	}
	if strings.HasPrefix(line, "[") {
		var words []string
		if err := json.Unmarshal([]byte(line), &words); err == nil {
			return Hook{Words: words}, checkHookWords(words)
		}
		if startsLikeJSONArray().MatchString(line) {
			return Hook{}, errors.New("starts like a JSON array of strings, but is not one; check its double " +
				`quotes, commas and brackets, as in ["notify", "--up"]`)
		}
	}
	return Hook{Words: []string{"sh", "-c", line}}, nil
}

// startsLikeJSONArray matches the start of an array, but not the shell's "[ -e file ]" or "[[".
var startsLikeJSONArray = lazyRegexp(`^\[([^\s\[]|\s*["'][^"']*["']\s*,)`)

func isHTTP(text string) bool {
	text = normalized(text)
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://")
}

// checkHookWords checks a hook that was given as a JSON array.
func checkHookWords(words []string) error {
	if hasUnexpandedVariable(words) {
		return errors.New("has a $LEADER_ variable in a JSON array, where no shell expands it; " +
			`write it as a shell line, like notify "$LEADER_REASON"`)
	}
	hasProgram := len(words) > 0 && words[0] != ""
	hasNUL := strings.Contains(strings.Join(words, ""), "\x00")
	if !hasProgram || hasNUL {
		return errors.New(`names no program, or has a NUL; write it like ["notify", "--up"]`)
	}
	return nil
}

// hasUnexpandedVariable reports whether one of the job's variables would be passed as literal text.
// It stops at an option such as -c, since a shell may expand what follows.
func hasUnexpandedVariable(words []string) bool {
	for _, word := range words {
		if strings.HasPrefix(word, "-") && strings.HasSuffix(word, "c") {
			return false
		}
		if strings.Contains(word, "$LEADER_") || strings.Contains(word, "${LEADER_") {
			return true
		}
	}
	return false
}

// shellScript parses text for sh, which does not understand Windows line endings.
func shellScript(text string) (string, error) {
	text, err := NonEmpty(text)
	return strings.ReplaceAll(text, "\r\n", "\n"), err
}
