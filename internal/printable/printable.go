// Package printable makes text from users or from a Lease safe to show.
package printable

import (
	"fmt"
	"strings"
	"unicode"
)

// Escape replaces whatever could command a terminal, reorder its text or start a new
// line. The escapes are JSON's, so it can be applied to a line of JSON too.
func Escape(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
