package guard

import (
	"context"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/protocol"
)

// A Single is one program that runs under a guard of its own, so that its processes can be killed
// without affecting the job.
type Single struct {
	Options
	Command protocol.Command
	// Limit is how long the program may run.
	Limit time.Duration
	// Grace is the time from the stop signal to SIGKILL for its descendants, once it has exited.
	Grace time.Duration
	// KillAt, if set, returns a further deadline, and a channel that closes when that has changed.
	KillAt func() (clock.Instant, <-chan struct{})
	// Report is called with each of the guard's events.
	Report func(protocol.Event)
}

// Run runs the program, and returns when all its processes are gone. end is the event that ended
// the program: Exited, Refused or Died. Cancelling ctx kills the program.
func (s Single) Run(ctx context.Context) (end protocol.Event, timedOut bool, err error) {
	g, err := Start(s.Options)
	if err != nil {
		return end, false, err
	}
	defer func() { <-g.Dismiss() }()
	deadlineChanged := s.passDeadline(g)
	g.Run(s.Command)

	timeout := time.After(s.Limit)
	cancelled := ctx.Done()
	for {
		select {
		case <-deadlineChanged:
			deadlineChanged = s.passDeadline(g)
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
				end = event
				timeout = nil
				g.Stop(min(s.Grace, s.Limit))
			case protocol.Refused, protocol.Died:
				return event, timedOut, ctx.Err()
			case protocol.Empty:
				return end, timedOut, ctx.Err()
			}
		}
	}
}

// passDeadline gives the guard the deadline from KillAt, if there is one. It returns a channel that
// closes when that has changed.
func (s Single) passDeadline(g *Guard) <-chan struct{} {
	if s.KillAt == nil {
		return nil
	}
	killAt, changed := s.KillAt()
	g.Extend(protocol.Extend{StopAt: killAt, KillAt: killAt})
	return changed
}
