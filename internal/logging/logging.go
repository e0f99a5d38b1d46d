// Package logging writes leaderexec's own messages to stderr, without ever blocking the caller.
//
// Read logging.go first: it sets up zerolog. queue.go has the goroutine that does the writing.
package logging

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/rs/zerolog"
	"k8s.io/klog/v2"
)

// A Level is the lowest severity that is logged.
type Level string

// The values of --log-level.
const (
	Debug Level = "debug"
	Info  Level = "info"
	Warn  Level = "warn"
	Error Level = "error"
)

// A Format is the form of each line.
type Format string

// The values of --log-format.
const (
	Text Format = "text"
	JSON Format = "json"
)

// A Logger never blocks, because a full stderr must not delay a renewal or a kill. It queues its
// lines for another goroutine. When the queue is full it drops them, and later reports how many.
type Logger struct {
	zerolog.Logger

	// tasks is the queue. The writing goroutine runs them in order.
	tasks   chan func()
	dropped atomic.Int64

	// Only the writing goroutine uses the remaining fields.

	out io.Writer
	// console converts zerolog's JSON to text. It is nil if the format is JSON.
	console *zerolog.ConsoleWriter
	// liveLine is the status line at the bottom of a terminal, or "".
	liveLine string
}

// New returns a Logger that writes to out. It also routes client-go's messages to that Logger.
func New(out io.Writer, format Format, level Level) *Logger {
	l := &Logger{out: out, tasks: make(chan func(), queueLength)}
	if format != JSON {
		l.console = &zerolog.ConsoleWriter{
			NoColor:     true,
			TimeFormat:  "2006-01-02T15:04:05.000Z07:00",
			FormatLevel: levelPrefix,
		}
	}
	zerolog.TimeFieldFormat = time.RFC3339Nano
	l.Logger = zerolog.New(queueWriter{l}).Level(level.toZerolog()).With().Timestamp().Logger()
	klog.SetLogger(funcr.New(l.logFromClientGo, funcr.Options{}))

	// This goroutine lasts as long as the process. It cannot be joined, because it may be blocked
	// in a write that nothing can interrupt. Flush waits for it with a timeout instead.
	go l.runTasks()
	return l
}

// toZerolog treats an empty or unknown Level as Info.
func (level Level) toZerolog() zerolog.Level {
	parsed, err := zerolog.ParseLevel(string(level))
	if err != nil || level == "" {
		return zerolog.InfoLevel
	}
	return parsed
}

// levelPrefix returns what precedes a message in the text format. zerolog dictates the signature.
func levelPrefix(level any) string {
	switch level {
	case "info":
		return "leaderexec:"
	case "warn":
		return "leaderexec: warning:"
	default:
		return fmt.Sprintf("leaderexec: %s:", level)
	}
}

// logFromClientGo uses the debug level, because client-go repeats each failure that leaderexec
// reports itself.
func (l *Logger) logFromClientGo(_, line string) {
	l.Debug().Str("from", "client-go").Msg(line)
}
