package printable

import "testing"

func TestEscape(t *testing.T) {
	for _, tt := range []struct{ name, text, want string }{
		{"ordinary text", `größe "日本" \n 😀`, `größe "日本" \n 😀`},
		{"line breaks", "a\r\nb\u2028\u2029", `a\u000d\u000ab\u2028\u2029`},
		{"terminal controls", "\x1b[2J\u009b\x7f", `\u001b[2J\u009b\u007f`},
		{"a right-to-left override", "a\u202eb", `a\u202eb`},
		{"invalid UTF-8", "a\x9bb", "a\ufffdb"},
	} {
		if got := Escape(tt.text); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}
