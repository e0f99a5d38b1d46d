package logging

import (
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// ampleTime is a timeout that only a hung test reaches.
const ampleTime = time.Minute

func TestOutput(t *testing.T) {
	warn := func(l *Logger) { l.Warn().Msg("hello") }
	eachLevel := func(l *Logger) {
		l.Debug().Msg("d")
		l.Info().Msg("i")
		l.Error().Msg("e")
	}
	withLiveLine := func(l *Logger) {
		l.ShowLive("waiting")
		l.ShowLive("waiting")
		l.Info().Msg("i")
		l.ShowLive("")
	}
	withNewline := func(l *Logger) { l.Info().Msg("a\nb") }

	for _, tt := range []struct {
		name   string
		format Format
		level  Level
		log    func(*Logger)
		want   string
	}{
		{"text", Text, Info, warn, "TIME leaderexec: warning: hello\n"},
		{"JSON", JSON, Info, warn, `{"level":"warn","time":"TIME","message":"hello"}` + "\n"},
		{"the default level", Text, "", eachLevel, "TIME leaderexec: i\nTIME leaderexec: error: e\n"},
		{"errors only", Text, Error, eachLevel, "TIME leaderexec: error: e\n"},
		{"a newline", Text, Info, withNewline, `TIME leaderexec: a\u000ab` + "\n"},
		{"a live line", Text, Info, withLiveLine, "<erase>waiting<erase>TIME leaderexec: i\nwaiting<erase>"},
	} {
		var out strings.Builder
		l := New(&out, tt.format, tt.level)
		tt.log(l)
		l.Flush(ampleTime)

		got := regexp.MustCompile(`\d{4}-[\dT:.Z+-]+`).ReplaceAllString(out.String(), "TIME")
		got = strings.ReplaceAll(got, eraseLine, "<erase>")
		if got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

// A lockedWriter blocks every write while the test holds its mutex.
type lockedWriter struct {
	sync.Mutex
	lines chan string
}

func (w *lockedWriter) Write(line []byte) (int, error) {
	w.Lock()
	defer w.Unlock()
	w.lines <- string(line)
	return len(line), nil
}

func TestABlockedStderrDropsLinesAndReportsThat(t *testing.T) {
	const count = 2 * queueLength
	out := &lockedWriter{lines: make(chan string, count)}
	out.Lock()
	l := New(out, JSON, Info)
	for range count {
		l.Info().Msg("line")
	}
	l.Flush(time.Millisecond) // This must return, although nothing can be written.
	out.Unlock()

	timeout := time.After(ampleTime)
	for {
		select {
		case line := <-out.lines:
			if strings.Contains(line, "log lines were dropped") {
				return
			}
		case <-timeout:
			t.Fatal("the dropped lines were not reported")
		}
	}
}
