package signals

import (
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"
)

func TestParse(t *testing.T) {
	for _, text := range []string{"TERM", "SIGTERM", "term", " sigTerm ", "15"} {
		if got, err := Parse(text); got != syscall.SIGTERM || err != nil {
			t.Errorf("Parse(%q) = %v, %v, want SIGTERM", text, got, err)
		}
	}
	tooHigh := strconv.Itoa(lastSignal + 1)
	for _, text := range []string{"", "0", "-1", tooHigh, "SIG", "SIG15", "SIGSIGTERM", "TERMINATE", "RTMIN+31"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %v, want an error", text, got)
		}
	}
}

func TestParseReadsEveryName(t *testing.T) {
	for sig := syscall.Signal(1); sig <= lastSignal; sig++ {
		if sig > 31 && sig < firstRealTime {
			continue // These have no name.
		}
		if got, err := Parse(Name(sig)); got != sig || err != nil {
			t.Errorf("Parse(%q) = %d, %v, want %d", Name(sig), got, err, sig)
		}
	}
}

func TestExitStatus(t *testing.T) {
	for sig, want := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: 137, syscall.SIGTERM: 143} {
		if got := ExitStatus(sig); got != want {
			t.Errorf("ExitStatus(%s) = %d, want %d", Name(sig), got, want)
		}
	}
}

func TestWhatASignalMeans(t *testing.T) {
	plain := &Subscription{}
	nohup := &Subscription{Ignored: []syscall.Signal{syscall.SIGHUP, syscall.SIGINT}}
	stopOnUSR1 := &Subscription{stopSignal: syscall.SIGUSR1}
	for _, tt := range []struct {
		name               string
		s                  *Subscription
		sig                syscall.Signal
		stops, endsStandby bool
	}{
		{name: "TERM", s: plain, sig: syscall.SIGTERM, stops: true, endsStandby: true},
		{name: "INT", s: plain, sig: syscall.SIGINT, stops: true, endsStandby: true},
		{name: "HUP", s: plain, sig: syscall.SIGHUP, endsStandby: true},
		{name: "QUIT", s: plain, sig: syscall.SIGQUIT, endsStandby: true},
		{name: "USR1", s: plain, sig: syscall.SIGUSR1},
		{name: "an ignored HUP", s: nohup, sig: syscall.SIGHUP},
		{name: "an ignored INT", s: nohup, sig: syscall.SIGINT},
		{name: "the stop signal", s: stopOnUSR1, sig: syscall.SIGUSR1, stops: true, endsStandby: true},
		{name: "TERM with another stop signal", s: stopOnUSR1, sig: syscall.SIGTERM, stops: true, endsStandby: true},
	} {
		if got := tt.s.AsksToStop(tt.sig); got != tt.stops {
			t.Errorf("%s: AsksToStop = %v, want %v", tt.name, got, tt.stops)
		}
		if got := tt.s.EndsStandby(tt.sig); got != tt.endsStandby {
			t.Errorf("%s: EndsStandby = %v, want %v", tt.name, got, tt.endsStandby)
		}
	}
}

func TestWhichSignalsCanRequestAStop(t *testing.T) {
	for sig, want := range map[syscall.Signal]bool{
		syscall.SIGQUIT:  true,
		syscall.SIGWINCH: true,
		syscall.SIGKILL:  false,
		syscall.SIGCHLD:  false,
		syscall.SIGPIPE:  false,
		32:               false,
		34:               false,
	} {
		if got := canRequestStop(sig); got != want {
			t.Errorf("canRequestStop(%s) = %v, want %v", Name(sig), got, want)
		}
	}
}

func TestCtrlZIsLeftUncaughtOnlyUnderAShell(t *testing.T) {
	for placement, want := range map[Placement]bool{OwnGroup: true, Foreground: true, CallersGroup: false} {
		if got := slices.Contains(signalsToCatch(placement), os.Signal(syscall.SIGTSTP)); got != want {
			t.Errorf("placement %d catches SIGTSTP: %v, want %v", placement, got, want)
		}
	}
}
