package output

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"leaderexec/internal/printable"
)

// TailLength is how much of the end of the output a Recording keeps, in bytes.
const TailLength = 8 << 10

// stderrDelay is how long stderr is recorded after it arrives. With a pipe for each stream, stdout that was
// written earlier may be read later, and would push a final error message out of the tail.
const stderrDelay = 100 * time.Millisecond

// A Recording keeps the start and the end of one attempt's output. Any goroutine may use it.
// A nil Recording keeps nothing.
type Recording struct {
	// HeadLength is how much of the start to keep, in bytes.
	HeadLength int

	mu   sync.Mutex
	head []byte
	// tail has the last bytes that did not fit in head.
	tail  []byte
	total int64
	// delayed has the stderr that has arrived since delayedAt.
	delayed   []byte
	delayedAt time.Time
}

// add records data from a pipe. The time is zero for data that may have waited there for long.
func (r *Recording) add(data []byte, isStderr bool, now time.Time) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.delayedAt) > stderrDelay || isStderr && len(r.delayed) > TailLength {
		r.appendDelayed()
	}
	if !isStderr {
		r.append(data)
		return
	}
	if len(r.delayed) == 0 {
		r.delayedAt = now
	}
	r.delayed = append(r.delayed, data...)
}

func (r *Recording) appendDelayed() {
	r.append(r.delayed)
	r.delayed = r.delayed[:0]
}

func (r *Recording) append(data []byte) {
	r.total += int64(len(data))
	fits := min(len(data), r.HeadLength-len(r.head))
	r.head = append(r.head, data[:fits]...)

	rest := lastBytes(data[fits:], TailLength)
	kept := copy(r.tail, lastBytes(r.tail, TailLength-len(rest)))
	r.tail = append(r.tail[:kept], rest...)
}

func lastBytes(data []byte, count int) []byte { return data[max(len(data)-count, 0):] }

// Tail returns the last bytes of the output as [Text]. The count must not exceed TailLength.
func (r *Recording) Tail(count int) string {
	if r == nil {
		return ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.appendDelayed()
	tail := lastBytes(r.tail, count)
	joined := bytes.Join([][]byte{lastBytes(r.head, count-len(tail)), tail}, nil)
	return Text(withoutPartialRune(joined))
}

// All returns the output as [Text]. If it was too long, the given number of bytes are missing between
// the two parts. Otherwise the second part is empty.
func (r *Recording) All() (start string, missing int64, end string) {
	if r == nil {
		return "", 0, ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.appendDelayed()
	missing = r.total - int64(len(r.head)+len(r.tail))
	if missing == 0 {
		return Text(bytes.Join([][]byte{r.head, r.tail}, nil)), 0, ""
	}
	return Text(r.head), missing, Text(withoutPartialRune(r.tail))
}

// withoutPartialRune drops the rest of a character that has been cut in two.
func withoutPartialRune(data []byte) []byte {
	for range utf8.UTFMax - 1 {
		if len(data) > 0 && !utf8.RuneStart(data[0]) {
			data = data[1:]
		}
	}
	return data
}

// Text makes output safe to show. It keeps newlines and tabs, drops colours, and escapes other control characters.
// A carriage return, as in a progress bar, starts a new line.
func Text(data []byte) string {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	return printable.EscapeLines(colourCode().ReplaceAllString(text, ""))
}

var colourCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;]*m`) })
