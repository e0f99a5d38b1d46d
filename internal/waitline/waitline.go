// Package waitline shows a person at a terminal how long they have waited, and for whom.
package waitline

import (
	"context"
	"fmt"
	"os"
	"strings"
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

type waitLine struct {
	log *logging.Logger

	mu       sync.Mutex
	waiting  bool
	erasedAt time.Time
}

// Add does nothing unless the log goes to a terminal.
func Add(plan *supervisor.Plan, log *logging.Logger) {
	if log.GetLevel() > zerolog.InfoLevel || os.Getenv("TERM") == "dumb" || !term.IsTerminal(2) {
		return
	}
	line := &waitLine{log: log}
	plan.Observers = append(plan.Observers, supervisor.NewObserver(line.watch, supervisor.StandingBy, supervisor.LeaseSeen))
	plan.Before = append(plan.Before, line.erase)
}

func (w *waitLine) watch(_ context.Context, events <-chan *supervisor.Event) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var since time.Time
	what, place := "", ""
	for {
		select {
		case event, open := <-events:
			if !open {
				return
			}
			place = strings.TrimSuffix("; "+event.Place, "; ")
			switch {
			case event.Kind == supervisor.StandingBy:
				since, what = event.At, "the server"
				ticker.Reset(time.Second)
				w.standBy(since)
			case pause.Of(event.Record).InForce(event.At):
				what = fmt.Sprintf("Lease %q, %s", event.Lease, pause.Of(event.Record))
			case event.Record.Spec.Holder != "":
				what = fmt.Sprintf("Lease %q, %s", event.Lease, event.Record.Describe())
			default:
				what = fmt.Sprintf("Lease %q", event.Lease)
			}
		case <-ticker.C:
			w.show(fmt.Sprintf("waiting %v for %s", time.Since(since).Round(time.Second), what), place)
		}
	}
}

func (w *waitLine) standBy(since time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = since.After(w.erasedAt) // The event may arrive after the term has begun.
}

// show cuts the text short to leave room for its end.
func (w *waitLine) show(text, end string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.waiting || !signals.InForeground(os.Stderr) {
		return
	}
	width, _, _ := term.GetSize(2)
	if width <= 0 {
		width = 80
	}
	// A line that wraps cannot be erased. Any character beyond ASCII may take two columns.
	if len(end) >= width/2 {
		end = ""
	}
	text, width = printable.Escape(text), width-len(end)
	for i, r := range text {
		width--
		if r > unicode.MaxASCII {
			width--
		}
		if width < 1 {
			text = text[:i]
			break
		}
	}
	w.log.ShowLive(text + end)
}

// erase clears the line before the job can write on it.
func (w *waitLine) erase(*supervisor.Term) lease.Reason {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log.ShowLive("")
	w.log.Flush(50 * time.Millisecond)
	w.waiting, w.erasedAt = false, time.Now()
	return ""
}
