// Package printable makes untrusted text, from a user or from a Lease, safe to print.
package printable

import (
	"fmt"
	"strings"
	"unicode"
)

// Escape replaces each character that could control a terminal, reorder the text or start a new
// line. It writes JSON's \uXXXX escapes, so a line of JSON stays valid and keeps its meaning.
func Escape(text string) string { return escapeExcept(text, "") }

// EscapeLines is like [Escape], but keeps newlines and tabs.
func EscapeLines(text string) string { return escapeExcept(text, "\n\t") }

func escapeExcept(text, kept string) string {
	var out strings.Builder
	for _, r := range text {
		if isUnsafe(r) && !strings.ContainsRune(kept, r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// isUnsafe matches control characters, bidirectional controls, and line and paragraph separators.
func isUnsafe(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// ShellWord quotes text, if necessary, so that a shell reads it as one word and expands nothing.
// Quotes and backslashes are escaped outside the quotes, where fish agrees with the POSIX shells.
func ShellWord(text string) string {
	if text != "" && !strings.ContainsFunc(text, isSpecialInShell) {
		return text
	}
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(text) + "'"
}

func isSpecialInShell(r rune) bool {
	isAlphanumeric := r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
	return !isAlphanumeric && !strings.ContainsRune("-_./:@,", r)
}
