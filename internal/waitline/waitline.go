// Package waitline shows a live line at the bottom of a terminal, which says how long leaderexec has
// waited and for whom.
package waitline

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"
	"unicode"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"leaderexec/internal/logging"
	"leaderexec/internal/printable"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
	"leaderexec/signals"
	"leaderexec/supervisor"
)

const (
	stderrFD     = 2
	defaultWidth = 80
	// eraseTimeout is how long a terminal that is not being read can delay the job's start.
	eraseTimeout = 50 * time.Millisecond
)

// A Line is the live line. Add both its Observer and its Erase step to a plan.
type Line struct {
	log *logging.Logger

	mu sync.Mutex
	// visible is set from the start of an attempt until its term begins.
	visible  bool
	erasedAt time.Time
}

// Wanted reports whether the log shows info messages, and goes to a terminal that can erase a line.
func Wanted(log *logging.Logger) bool {
	return log.GetLevel() <= zerolog.InfoLevel && os.Getenv("TERM") != "dumb" && term.IsTerminal(stderrFD)
}

// New returns a Line that is shown through the log.
func New(log *logging.Logger) *Line { return &Line{log: log} }

// Observer updates the line once a second.
func (l *Line) Observer() supervisor.Observer {
	return supervisor.Observer{Kinds: []supervisor.EventKind{supervisor.StandingBy, supervisor.LeaseSeen}, Run: l.run}
}

func (l *Line) run(_ context.Context, _ *supervisor.Supervisor, events <-chan *supervisor.Event) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var since time.Time
	var subject, queuePlace string
	for {
		select {
		case event, open := <-events:
			if !open {
				return
			}
			subject = describeSubject(event)
			queuePlace = event.QueuePlace
			if event.Kind == supervisor.StandingBy {
				since = event.At
				ticker.Reset(time.Second)
				l.beginWait(since)
			}
		case <-ticker.C:
			waited := time.Since(since).Round(time.Second)
			l.show(fmt.Sprintf("waiting %v for %s", waited, subject), queuePlace)
		}
	}
}

// describeSubject says what the candidate waits for after the event.
func describeSubject(event *supervisor.Event) string {
	if event.Kind == supervisor.StandingBy {
		return "the server"
	}
	if paused := pause.Of(event.Record); paused.InForce(event.At) {
		return fmt.Sprintf("Lease %q, %s", event.Lease, paused)
	}
	if event.Record.Spec.Holder != "" {
		return fmt.Sprintf("Lease %q, %s", event.Lease, event.Record.Describe())
	}
	return fmt.Sprintf("Lease %q", event.Lease)
}

func (l *Line) beginWait(since time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.visible = since.After(l.erasedAt) // The event may arrive after its term has already begun.
}

func (l *Line) show(text, queuePlace string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.visible || !signals.InForeground(os.Stderr) {
		return
	}
	width, _, _ := term.GetSize(stderrFD)
	if width <= 0 {
		width = defaultWidth
	}
	l.log.ShowLive(fit(text, queuePlace, width))
}

// fit joins the text and the place in the queue to a line that is narrower than the terminal, because
// a line that wraps cannot be erased. It shortens the text, and omits a place that takes half the width.
func fit(text, queuePlace string, width int) string {
	suffix := "; " + queuePlace
	if queuePlace == "" || len(suffix) >= width/2 {
		suffix = ""
	}
	text = printable.Escape(text)
	remaining := width - len(suffix)
	for i, r := range text {
		remaining--
		if r > unicode.MaxASCII {
			remaining-- // It may be a wide character.
		}
		if remaining < 1 {
			return text[:i] + suffix
		}
	}
	return text + suffix
}

// Erase is a supervisor.BeforeStep. It clears the line before the job can write to the terminal.
func (l *Line) Erase(*supervisor.Term) lease.Reason {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.log.ShowLive("")
	l.log.Flush(eraseTimeout)
	l.visible = false
	l.erasedAt = time.Now()
	return ""
}
