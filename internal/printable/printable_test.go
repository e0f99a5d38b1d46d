package printable

import (
	"os/exec"
	"testing"
)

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

func TestAShellReadsAShellWordAsItWas(t *testing.T) {
	for _, text := range []string{"", "web-1_a", "a b", "it's", `\'`, "$(echo x)", "`echo x`", "~", "*", "a;b", "é", `"`} {
		got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+ShellWord(text)).Output()
		if err != nil || string(got) != "["+text+"]" {
			t.Errorf("%q became %s, which the shell read as %s (%v)", text, ShellWord(text), got, err)
		}
	}
}
