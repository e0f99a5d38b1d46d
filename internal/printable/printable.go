// Package printable makes untrusted text, from a user or from a Lease, safe to print.
package printable

import (
	"fmt"
	"strings"
	"unicode"
)

// Escape replaces each character that could control a terminal, reorder the text or start a new
// line. It writes JSON's \uXXXX escapes, so a line of JSON stays valid and keeps its meaning.
func Escape(text string) string {
	var out strings.Builder
	for _, r := range text {
		if isUnsafe(r) {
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
