package crontab

import (
	"regexp"
	"strings"
	"sync"
)

// blanks separate the words of a line.
const blanks = " \t"

// cutWord returns the first word of text, and the text from the second word on.
// The text must not start with a blank.
func cutWord(text string) (word, rest string) {
	end := strings.IndexAny(text, blanks)
	if end < 0 {
		return text, ""
	}
	return text[:end], strings.TrimLeft(text[end:], blanks)
}

// lazyRegexp compiles a pattern on first use, so that runs without a crontab start faster.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
