package guard

import (
	"context"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
)

// A Single is one program that runs under a guard of its own, so that its processes alone can be killed.
type Single struct {
	Options
	Command protocol.Command
	// Limit bounds the program, and Grace what it leaves behind.
	Limit, Grace time.Duration
	// KillAt, if set, returns a deadline, and a channel that closes when there is another.
	KillAt func() (clock.Instant, <-chan struct{})
	// Report hears each event.
	Report func(protocol.Event)
}

// Run returns when all of its processes are gone, with the event that ended the program: Exited, Refused or Died.
func (s Single) Run(ctx context.Context) (end protocol.Event, timedOut bool, err error) {
	g, err := Start(s.Options)
	if err != nil {
		return end, false, err
	}
	defer func() { <-g.Dismiss() }()
	var moved <-chan struct{}
	extend := func() {
		var killAt clock.Instant
		killAt, moved = s.KillAt()
		g.Extend(protocol.Extend{StopAt: killAt, KillAt: killAt})
	}
	if s.KillAt != nil {
		extend()
	}
	g.Run(s.Command)
	for timeout, cancelled := time.After(s.Limit), ctx.Done(); ; {
		select {
		case <-moved:
			extend()
		case <-timeout:
			timedOut = true
			g.Stop(0)
		case <-cancelled:
			cancelled = nil
			g.Stop(0)
		case event := <-g.Events():
			s.Report(event)
			switch event.Kind { //nolint:exhaustive // The others change nothing.
			case protocol.Exited:
				end, timeout = event, nil
				g.Stop(min(s.Grace, s.Limit))
			case protocol.Refused, protocol.Died:
				return event, timedOut, ctx.Err()
			case protocol.Empty:
				return end, timedOut, ctx.Err()
			}
		}
	}
}
