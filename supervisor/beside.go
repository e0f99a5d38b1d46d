package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/term"
)

// A Beside is a program that runs beside the job, or outside a term.
type Beside struct {
	Program Program
	Env     []string
	// Output replaces stderr, if set.
	Output *os.File
	// Limit bounds the program, and Grace what it leaves behind.
	Limit, Grace time.Duration
	// Within, if set, is the term whose kill deadline applies as well.
	Within *Term
}

// RunBeside returns when all of the program's processes are gone.
func (p *Plan) RunBeside(ctx context.Context, b Beside) error {
	single := guard.Single{
		Options: guard.Options{Setup: protocol.Setup{StopSignal: p.StopSignal, Ignored: p.Signals.Ignored}, Streams: guard.Streams{Stderr: b.Output}},
		Command: b.Program.asHook(b.Env), Limit: b.Limit, Grace: b.Grace,
		Report: func(event protocol.Event) {
			switch event.Kind { //nolint:exhaustive // The others are not reported.
			case protocol.Leftovers:
				if event.Text != "" {
					p.Log.Error().Msgf("stopping what a hook left behind: %s; have it wait for them", event.Text)
				}
			case protocol.Survivors, protocol.Trouble:
				p.Log.Error().Msg(event.Text)
			}
		},
	}
	if b.Within != nil {
		single.KillAt = func() (clock.Instant, <-chan struct{}) {
			status, changed := b.Within.campaign.Status()
			return cmp.Or(status.KillAt, clock.Never), changed // A warm standby has none yet.
		}
	}
	end, timedOut, err := single.Run(ctx)
	result := HookResult{Hook: term.Hook{TimedOut: timedOut, TooLate: end.Kind == protocol.Refused && end.Errno == 0}, errno: end.Errno}
	if end.Kind == protocol.Exited {
		result.Exit = &term.Exit{Status: end.Status}
	}
	return cmp.Or(err, result.Failure(b.Limit))
}

func (p Program) asHook(env []string) protocol.Command {
	return protocol.Command{Path: p.Path, Args: p.Args, Env: WithVariables(env, p.Env...), Hook: true}
}

// A HookResult is what became of a hook or check.
type HookResult struct {
	term.Hook
	errno syscall.Errno
}

// Why a hook has failed.
var (
	ErrKilled  = errors.New("it was killed")
	ErrTooLate = errors.New("the deadline has passed")
)

// Failure says what went wrong, if anything.
func (h HookResult) Failure(limit time.Duration) error {
	switch {
	case h.TimedOut:
		return fmt.Errorf("still running after %v, so %w", limit, ErrKilled)
	case h.TooLate:
		return fmt.Errorf("cannot run it: %w", ErrTooLate)
	case h.errno != 0:
		return fmt.Errorf("cannot run it: %w; %s", h.errno, execRemedy(h.errno))
	case h.Exit == nil:
		return errors.New("its guard process died")
	case h.Exit.Status != 0:
		return fmt.Errorf("exit status %d", h.Exit.Status)
	}
	return nil
}
