// Package logging writes leaderexec's own messages to stderr, without ever blocking.
package logging

import (
	"bytes"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"leaderexec/internal/printable"

	"github.com/go-logr/logr/funcr"
	"github.com/rs/zerolog"
	"k8s.io/klog/v2"
)

// A Level is the least severity that is logged.
type Level string

// The levels.
const (
	Debug Level = "debug"
	Info  Level = "info"
	Warn  Level = "warn"
	Error Level = "error"
)

// A Format is the form of each line.
type Format string

// The formats.
const (
	Text Format = "text"
	JSON Format = "json"
)

const (
	logQueue = 1024
	// Patience is how long a reader that has stopped reading can delay the exit.
	Patience  = 500 * time.Millisecond
	eraseLine = "\r\x1b[K"
)

// A Logger never blocks: a full stderr must not hold up a renewal or a kill.
// What does not fit in its queue is dropped, and counted.
type Logger struct {
	zerolog.Logger
	out     io.Writer
	console *zerolog.ConsoleWriter // Nil for JSON.
	tasks   chan func()
	dropped atomic.Int64
	// live is the line at the bottom of a terminal. Only tasks use it.
	live string
}

// New starts the goroutine that writes, which lasts as long as the process.
func New(out io.Writer, form Format, threshold Level) *Logger {
	l := &Logger{out: out, tasks: make(chan func(), logQueue)}
	if form != JSON {
		l.console = &zerolog.ConsoleWriter{
			NoColor: true, TimeFormat: "2006-01-02T15:04:05.000Z07:00",
			FormatLevel: func(name any) string {
				switch name {
				case "info":
					return "leaderexec:"
				case "warn":
					return "leaderexec: warning:"
				}
				return fmt.Sprintf("leaderexec: %s:", name)
			},
		}
	}
	zerolog.TimeFieldFormat = time.RFC3339Nano
	least, err := zerolog.ParseLevel(string(threshold))
	if err != nil || threshold == "" {
		least = zerolog.InfoLevel
	}
	l.Logger = zerolog.New(queueWriter{l}).Level(least).With().Timestamp().Logger()
	// client-go would repeat each failure that leaderexec reports itself.
	klog.SetLogger(funcr.New(func(_, line string) { l.Debug().Str("from", "client-go").Msg(line) }, funcr.Options{}))
	go func() {
		for task := range l.tasks {
			task()
		}
	}()
	return l
}

type queueWriter struct{ *Logger }

func (w queueWriter) Write(entry []byte) (int, error) {
	line := bytes.Clone(entry)
	if !w.enqueue(func() { w.print(line) }) {
		w.dropped.Add(1)
	}
	return len(entry), nil
}

func (l *Logger) enqueue(task func()) bool {
	select {
	case l.tasks <- task:
		return true
	default:
		return false
	}
}

func (l *Logger) print(line []byte) {
	if l.console != nil {
		var text bytes.Buffer
		l.console.Out = &text
		_, _ = l.console.Write(line)
		line = text.Bytes()
	}
	out := printable.Escape(string(bytes.TrimSuffix(line, []byte("\n")))) + "\n"
	if l.live != "" {
		out = eraseLine + out + l.live
	}
	_, _ = io.WriteString(l.out, out)
	if len(l.tasks) == 0 {
		if dropped := l.dropped.Swap(0); dropped > 0 {
			l.Error().Msgf("%d log lines were dropped because stderr was not being read", dropped)
		}
	}
}

// ShowLive puts a line at the bottom of the terminal, or erases it if empty.
func (l *Logger) ShowLive(line string) {
	l.enqueue(func() {
		if line != l.live {
			l.live = line
			_, _ = io.WriteString(l.out, eraseLine+line)
		}
	})
}

// Flush waits for what is queued to be written, but no longer than patience.
func (l *Logger) Flush(patience time.Duration) {
	written, timeout := make(chan struct{}), time.After(patience)
	select {
	case l.tasks <- func() { close(written) }:
	case <-timeout:
		return
	}
	select {
	case <-written:
	case <-timeout:
	}
}

// Close erases the live line, and flushes.
func (l *Logger) Close() {
	l.ShowLive("")
	l.Flush(Patience)
}
