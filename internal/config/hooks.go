package config

import (
	"encoding/json"
	"errors"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A Hook is words to run, or else an address to fetch.
type Hook struct {
	Words   []string
	Address *url.URL
}

// meantAsJSON tells the start of an array from the shell's "[ -e file ]" and "[[".
var meantAsJSON = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\[([^\s\[]|\s*["'][^"']*["']\s*,)`) })

// parseHook reads a JSON array of strings as words, an HTTP address as that, and anything
// else as a script for sh. Its errors quote nothing, since a hook may hold a password.
func parseHook(text string) (Hook, error) {
	line, err := script(text)
	if err != nil {
		return Hook{}, err
	}
	if word := folded(line); strings.HasPrefix(word, "http://") || strings.HasPrefix(word, "https://") {
		address, err := checkURL(line)
		return Hook{Address: address}, err
	}
	var words []string
	isArray := strings.HasPrefix(line, "[") && json.Unmarshal([]byte(line), &words) == nil
	switch {
	case !isArray && strings.HasPrefix(line, "[") && meantAsJSON().MatchString(line):
		return Hook{}, errors.New(`starts like a JSON array of strings, but is none; check its double quotes, commas and brackets, as in ["notify", "--up"]`)
	case isArray && hasUnexpandedWord(words):
		return Hook{}, errors.New(`has a $LEADER_ variable in a JSON array, where no shell expands it; write it as a shell line, like notify "$LEADER_REASON"`)
	case !isArray:
		return Hook{Words: []string{"sh", "-c", line}}, nil
	case len(words) == 0 || words[0] == "" || strings.Contains(strings.Join(words, ""), "\x00"):
		return Hook{}, errors.New(`names no program, or has a NUL; write it like ["notify", "--up"]`)
	}
	return Hook{Words: words}, nil
}

// hasUnexpandedWord reports whether one of the job's variables would be passed as literal text. After an option such as -c, a shell may read it.
func hasUnexpandedWord(words []string) bool {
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

// script reads text for sh.
func script(text string) (string, error) {
	text, err := NonEmpty(text)
	return strings.ReplaceAll(text, "\r\n", "\n"), err
}

// bareIPv6 finds an address that the kubelet has put in front of a port. It adds no brackets, and IPv4 must have none.
var bareIPv6 = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\w+://)([0-9a-f]*:[0-9a-f]*:[0-9a-f:]*)(:\d+(?:/|$))`)
})

func checkURL(text string) (*url.URL, error) {
	address, err := url.Parse(bareIPv6().ReplaceAllString(strings.TrimSpace(text), "$1[$2]$3"))
	if err == nil && (address.Port() != "" || address.Scheme == "tcp") {
		_, err = number(1, math.MaxUint16)(address.Port())
	}
	if err != nil || !slices.Contains([]string{"http", "https", "tcp"}, address.Scheme) || address.Hostname() == "" {
		// It is not quoted, as it may hold a password.
		return nil, errors.New("is not an HTTP address; write it like http://localhost:8080/healthz, or for a check like tcp://localhost:5432")
	}
	if _, afterLogin, _ := strings.Cut(text, address.Hostname()); shellSyntax().MatchString(strings.TrimSpace(afterLogin)) {
		return nil, errors.New(`has a variable or other shell syntax, but a URL is fetched as it is written; ` +
			`use a shell line, like curl -fsS "https://example.com/$LEADER_EXIT_CODE", or write a literal $ as %24 and a space as %20`)
	}
	return address, nil
}

// shellSyntax matches $NAME, ${name}, $(name), $?, a backquote and a space. A name in lower case is left alone, as in OData's $filter.
var shellSyntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\\$([A-Z_]{2}|[{(?])|[`\\s]") })

// IsSet reports whether the option was given.
func (h Hook) IsSet() bool { return h.Words != nil || h.Address != nil }
