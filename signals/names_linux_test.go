package signals

import (
	"syscall"
	"testing"
)

func TestRealTimeSignals(t *testing.T) {
	for _, tt := range []struct {
		text string
		sig  syscall.Signal
		name string
	}{
		{text: "RTMIN", sig: 34, name: "SIGRTMIN"},
		{text: "RTMIN+0", sig: 34, name: "SIGRTMIN"},
		{text: "sigrtmin+3", sig: 37, name: "SIGRTMIN+3"},
		{text: "SIGRTMAX-1", sig: 63, name: "SIGRTMIN+29"},
		{text: "RTMAX", sig: 64, name: "SIGRTMIN+30"},
		{text: "32", sig: 32, name: "signal 32"},
	} {
		if got, err := Parse(tt.text); got != tt.sig || err != nil {
			t.Errorf("Parse(%q) = %d, %v, want %d", tt.text, got, err, tt.sig)
		}
		if got := Name(tt.sig); got != tt.name {
			t.Errorf("Name(%d) = %q, want %q", tt.sig, got, tt.name)
		}
	}
}
