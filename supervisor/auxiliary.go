package supervisor

import (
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

// An Auxiliary is a hook or check that runs under a guard of its own, outside the job's process
// tree. It may run alongside the job, or outside a term.
type Auxiliary struct {
	Program Program
	Env     []string
	// Input, if set, is the program's stdin.
	Input *os.File
	// Output, if set, replaces stderr.
	Output *os.File
	// Limit is how long the program may run.
	Limit time.Duration
	// Grace is the time until SIGKILL for the processes that the program leaves behind.
	Grace time.Duration
	// Within, if set, is a term whose kill deadline applies as well.
	Within *Term
}

// RunAuxiliary runs the program, and returns when all of its processes are gone.
// The error says why it did not succeed.
func (s *Supervisor) RunAuxiliary(ctx context.Context, aux Auxiliary) error {
	single := guard.Single{
		Options: guard.Options{Setup: s.guardSetup(), Streams: guard.Streams{Stdin: aux.Input, Stderr: aux.Output}},
		Command: aux.Program.hookCommand(aux.Env),
		Limit:   aux.Limit,
		Grace:   aux.Grace,
		Report:  s.logAuxiliaryEvent,
	}
	single.Command.HasInput = aux.Input != nil
	if aux.Within != nil {
		single.KillAt = aux.Within.killDeadline
	}
	end, timedOut, err := single.Run(ctx)
	if err != nil {
		return err
	}

	result := HookResult{errno: end.Errno}
	result.TimedOut = timedOut
	result.TooLate = end.Kind == protocol.Refused && end.Errno == 0
	if end.Kind == protocol.Exited {
		result.Exit = &term.Exit{Status: end.Status}
	}
	return result.Err(aux.Limit)
}

// killDeadline returns the term's kill deadline, and a channel that closes when it may have moved.
func (t *Term) killDeadline() (clock.Instant, <-chan struct{}) {
	status, changed := t.campaign.Status()
	if status.KillAt == 0 {
		return clock.Never, changed // A warm standby has no deadline yet.
	}
	return status.KillAt, changed
}

// A HookResult says how a hook or check ended.
type HookResult struct {
	term.Hook
	// errno is why the program could not be executed, or 0.
	errno syscall.Errno
}

var (
	// ErrKilled means that a hook or check ran into its time limit.
	ErrKilled = errors.New("it was killed")
	// ErrTooLate means that a hook or check was not started, because the term's deadline had passed.
	ErrTooLate = errors.New("the deadline has passed")
)

// Err says why the program failed, or returns nil if it succeeded. The limit is only for the message.
func (h HookResult) Err(limit time.Duration) error {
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
