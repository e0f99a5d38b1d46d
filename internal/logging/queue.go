package logging

import (
	"bytes"
	"io"
	"time"

	"leaderexec/internal/printable"
)

// FlushTimeout is the longest time for which a stderr that nobody reads can delay the exit.
const FlushTimeout = 500 * time.Millisecond

const (
	queueLength = 1024
	// eraseLine moves a terminal's cursor to the start of the line, and clears that line.
	eraseLine = "\r\x1b[K"
)

// A queueWriter is the io.Writer to which zerolog passes each entry, as one line of JSON.
type queueWriter struct{ logger *Logger }

func (w queueWriter) Write(entry []byte) (int, error) {
	copied := bytes.Clone(entry) // zerolog reuses its buffer.
	queued := w.logger.tryEnqueue(func() { w.logger.writeEntry(copied) })
	if !queued {
		w.logger.dropped.Add(1)
	}
	return len(entry), nil
}

// tryEnqueue adds a task to the queue. It returns false if the queue is full.
func (l *Logger) tryEnqueue(task func()) bool {
	select {
	case l.tasks <- task:
		return true
	default:
		return false
	}
}

func (l *Logger) runTasks() {
	for task := range l.tasks {
		task()
	}
}

// writeEntry writes one log line, above the live line if there is one.
func (l *Logger) writeEntry(entry []byte) {
	text := l.formatEntry(entry)
	if l.liveLine != "" {
		text = eraseLine + text + l.liveLine
	}
	_, _ = io.WriteString(l.out, text)

	// Wait for an empty queue, or the report might be dropped too.
	if len(l.tasks) == 0 {
		l.reportDropped()
	}
}

// formatEntry converts one of zerolog's entries to a line that is safe for a terminal.
func (l *Logger) formatEntry(entry []byte) string {
	if l.console != nil {
		var text bytes.Buffer
		l.console.Out = &text
		_, _ = l.console.Write(entry)
		entry = text.Bytes()
	}
	line := bytes.TrimSuffix(entry, []byte("\n"))
	return printable.Escape(string(line)) + "\n"
}

func (l *Logger) reportDropped() {
	dropped := l.dropped.Swap(0)
	if dropped > 0 {
		l.Error().Msgf("%d log lines were dropped because stderr was not being read", dropped)
	}
}

// ShowLive keeps a status line at the bottom of the terminal, below the log. An empty line erases it.
func (l *Logger) ShowLive(line string) {
	l.tryEnqueue(func() {
		if line == l.liveLine {
			return
		}
		l.liveLine = line
		_, _ = io.WriteString(l.out, eraseLine+line)
	})
}

// Flush waits until everything that is queued has been written, or until the timeout.
func (l *Logger) Flush(timeout time.Duration) {
	expired := time.After(timeout)
	written := make(chan struct{})
	select {
	case l.tasks <- func() { close(written) }:
	case <-expired:
		return
	}
	select {
	case <-written:
	case <-expired:
	}
}

// Close erases the live line and flushes the queue.
func (l *Logger) Close() {
	l.ShowLive("")
	l.Flush(FlushTimeout)
}
