package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"leaderexec/lock"
	"leaderexec/supervisor/guard"
)

// An aside is a program that runs beside the job or outside a term. It has a
// guard of its own, so that its processes, and no others, can be killed.
type aside struct {
	program Program
	env     []string
	// output replaces stderr, if set.
	output *os.File
	// limit bounds everything; grace is for what the program leaves behind.
	limit, grace time.Duration
	// term, if set, is whose kill deadline applies as well.
	term *lock.Campaign
}

// runAside returns when all of the program's processes are gone.
func (p *Plan) runAside(ctx context.Context, a aside) error {
	g, err := guard.Start(guard.Options{StopSignal: p.StopSignal, Ignored: p.Signals.Ignored, Output: a.output})
	if err != nil {
		return err
	}
	defer p.dismiss(g)
	var renewed <-chan struct{}
	follow := func() {
		var status lock.Status
		status, renewed = a.term.Status()
		g.Extend(status.KillAt, status.KillAt)
	}
	if a.term != nil {
		follow()
	}
	g.Run(guard.Command{Path: a.program.Path, Args: a.program.Args, Env: a.env, Streams: guard.HookStreams})
	timeout := time.NewTimer(a.limit)
	defer timeout.Stop()
	var ran execution
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-renewed:
			follow()
		case <-timeout.C:
			ran.timedOut = !ran.exited
			return ran.failure(a.limit)
		case event := <-g.Events():
			switch event.Kind {
			case guard.Exited:
				ran.exited, ran.status = true, event.Status
				g.Stop(a.grace)
			case guard.Refused, guard.Empty, guard.Died:
				ran.refused = event.Err
				return ran.failure(a.limit)
			case guard.Leftovers:
				p.Log.Error().Msgf("stopping what a hook left behind: %s; have it wait for them", event.Processes)
			case guard.Survivors, guard.Trouble:
				p.Log.Error().Msg(event.Err.Error())
			case guard.Started, guard.Killing, guard.Overdue:
			}
		}
	}
}

// dismiss returns when a guard and its tree are gone.
func (p *Plan) dismiss(g *guard.Guard) {
	for gone := g.Dismiss(); ; {
		select {
		case <-gone:
			return
		case event := <-g.Events():
			if event.Kind == guard.Survivors || event.Kind == guard.Trouble {
				p.Log.Error().Msg(event.Err.Error())
			}
		}
	}
}

var errKilled = errors.New("it was killed")

// failure says what went wrong with a hook or check, if anything.
func (e execution) failure(limit time.Duration) error {
	switch {
	case e.timedOut:
		return fmt.Errorf("still running after %v, so %w", limit, errKilled)
	case errors.Is(e.refused, guard.ErrOverdue):
		return fmt.Errorf("cannot run it: %w", e.refused)
	case e.refused != nil:
		return fmt.Errorf("cannot run it: %w; %s", e.refused, execRemedy(e.refused))
	case !e.exited:
		return errors.New("its guard process died")
	case e.status != 0:
		return fmt.Errorf("exit status %d", e.status)
	}
	return nil
}
