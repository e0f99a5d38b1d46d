// Package hooks runs the user's --on-* commands and URLs: at the start and the end of a term, and
// when a Lease has a new holder.
//
// Read hooks.go first. A hook that is a URL is also a program: leaderexec runs its own binary, which
// calls [Fetch].
package hooks

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// A Hook is a program of the user's, with its time limit.
type Hook struct {
	Program supervisor.Program
	// Limit is --hook-timeout.
	Limit time.Duration
}

// runAuxiliary runs the hook outside the job's process tree. If a term is given, the hook is killed
// by that term's deadline too.
func (h Hook) runAuxiliary(ctx context.Context, s *supervisor.Supervisor, env []string, within *supervisor.Term) error {
	return s.RunAuxiliary(ctx, supervisor.Auxiliary{
		Program: h.Program,
		Env:     env,
		Limit:   h.Limit,
		Grace:   s.Plan().Stopping.Grace,
		Within:  within,
	})
}

// WithRemedy adds advice to the error of a hook that ran into its time limit.
func WithRemedy(err error) error {
	if errors.Is(err, supervisor.ErrKilled) {
		return fmt.Errorf("%w; allow more with --hook-timeout", err)
	}
	return err
}

// OnStarted runs the hook under the Lease, before the job starts or a warm job is activated.
// Any processes that the hook leaves running become part of the job.
func OnStarted(hook Hook) supervisor.BeforeStep {
	return func(t *supervisor.Term) lease.Reason {
		result := t.RunHook(hook.Program, nil, hook.Limit)
		if result.TooLate {
			return lease.Lost
		}
		err := result.Err(hook.Limit)
		if err == nil || result.TermEnded {
			return ""
		}
		effect := "does not start"
		if t.IsWarm() {
			effect = "is stopped"
		}
		t.Log.Error().Msgf("--on-started failed, so the job %s: %v", effect, WithRemedy(err))
		t.SetCause(lease.HookFailed, "--on-started failed: "+err.Error())
		return lease.HookFailed
	}
}

// OnStopping runs the hook alongside the job, before the job is signalled.
func OnStopping(hook Hook) func(context.Context, *supervisor.Term) {
	return func(ctx context.Context, t *supervisor.Term) {
		if !t.AwaitLaunch(ctx) {
			return
		}
		err := hook.runAuxiliary(ctx, t.Supervisor, t.Environment(), t)
		if err != nil && ctx.Err() == nil {
			t.Log.Error().Msgf("--on-stopping failed, and the job is stopped anyway: %v", WithRemedy(err))
		}
	}
}

// OnStopped runs the hook after the job: under the Lease if that is still held, or else without it.
func OnStopped(hook Hook) supervisor.AfterStep {
	return func(t *supervisor.Term, result *supervisor.Result) {
		err := hook.runUnderLease(t, *result)
		if errors.Is(err, supervisor.ErrTooLate) {
			err = hook.runWithoutLease(t, *result)
		}
		if err != nil {
			t.Log.Error().Msgf("--on-stopped failed: %v", WithRemedy(err))
		}
	}
}

// runUnderLease returns supervisor.ErrTooLate, without having run the hook, if the term is lost.
func (h Hook) runUnderLease(t *supervisor.Term, result supervisor.Result) error {
	if !t.ConfirmHeld() {
		return supervisor.ErrTooLate
	}
	variables := append(resultVariables(result.Reason, result.Exit), "LEADER_HELD=true")
	return t.RunHook(h.Program, variables, h.Limit).Err(h.Limit)
}

func (h Hook) runWithoutLease(t *supervisor.Term, result supervisor.Result) error {
	env := supervisor.WithVariables(t.Environment(), VariablesWithoutLease(result.Reason, result.Exit)...)
	// The Lease does not protect this hook, so no rival should have to wait for it.
	t.ReleaseEarly()
	return h.runAuxiliary(context.Background(), t.Supervisor, env, nil)
}

// VariablesWithoutLease describe the end of a term to a hook that the Lease does not protect.
func VariablesWithoutLease(reason lease.Reason, exit int) []string {
	return append(resultVariables(reason, exit), "LEADER_HELD=false", supervisor.OuterTerms())
}

func resultVariables(reason lease.Reason, exit int) []string {
	return []string{"LEADER_EXIT_CODE=" + strconv.Itoa(exit), "LEADER_REASON=" + string(reason)}
}
