package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/term"
)

// steps is how features meet a Term. They run on goroutines of their own, so
// that none can hold up a deadline or a signal.
type steps struct {
	// calls carries work to the Term's goroutine, until over closes.
	calls chan func()
	over  chan struct{}
	// These close when COMMAND has been forked; when it works, which a warm one does
	// once it is told; and when a request to stop has come, or a wind-down has begun.
	launched, started, draining     chan struct{}
	beginDraining, killStoppingHook func()

	// watching ends when one of the watchers has ended the term, or the job is gone.
	watching     context.Context
	stopWatching func()
	watchers     *sync.WaitGroup
	// ended is the Result as the After list sees and changes it.
	ended Result

	hook      guard.Command
	hookEnded chan hookResult
	// refusal is why the guard did not start the last command.
	refusal error
}

func newSteps() steps {
	s := steps{
		calls: make(chan func()), over: make(chan struct{}), hookEnded: make(chan hookResult, 1), watchers: new(sync.WaitGroup),
		launched: make(chan struct{}), started: make(chan struct{}), draining: make(chan struct{}),
	}
	s.beginDraining = sync.OnceFunc(func() { close(s.draining) })
	s.watching, s.stopWatching = context.WithCancel(context.Background())
	return s
}

// call runs work on the Term's goroutine, unless that has ended.
func (t *Term) call(work func()) {
	done := make(chan struct{})
	select {
	case t.calls <- func() { defer close(done); work() }:
		<-done
	case <-t.over:
	}
}

// end stops the job for a feature's reason, if there is one.
func (t *Term) end(reason lease.Reason) {
	if reason == lease.Preempted || reason == lease.StepDown {
		t.call(func() { t.machine.Yield(clock.Now(), endingFor(reason)) })
	} else if reason != "" {
		t.call(func() { t.machine.End(endingFor(reason)) })
	}
}

// startStoppingHook counts it among the watchers, which the release waits for.
func (t *Term) startStoppingHook() {
	var ctx context.Context
	ctx, t.killStoppingHook = context.WithCancel(context.Background())
	t.watchers.Go(func() {
		t.plan.OnStopping(ctx, t)
		t.call(func() { t.machine.StoppingHookEnded(clock.Now()) })
	})
}

func (t *Term) runStep(action term.Action) {
	go func() {
		switch {
		case action.Kind == term.RunBefore:
			t.end(t.plan.Before[action.Step](t))
		case action.Step == 0:
			t.endWatching()
		default:
			t.plan.After[action.Step-1](t, &t.ended)
		}
		t.call(func() {
			if action.Kind == term.RunAfter {
				t.result = t.ended
			}
			t.takeSignals()
			t.machine.StepEnded()
		})
	}()
}

func (t *Term) watch(watchers []func(context.Context, *Term) lease.Reason) {
	for _, watcher := range watchers {
		t.watchers.Go(func() {
			if reason := watcher(t.watching, t); reason != "" {
				t.end(reason)
				t.stopWatching()
			}
		})
	}
}

func (t *Term) endWatching() {
	t.stopWatching()
	t.watchers.Wait()
}

// variables returns the environment for a program that runs beside the job.
func (t *Term) variables() (env []string) {
	t.call(func() { env = t.besideEnvironment() })
	return env
}

// Held reports whether the promise still covers what runs now.
func (t *Term) Held() (held bool) {
	t.call(func() { held = t.readLease() == nil && t.machine.Held(clock.Now()) })
	return held
}

// letGo releases the Lease now, from the After list.
func (t *Term) letGo() {
	t.call(func() {
		t.result = t.ended
		t.machine.LetGo()
	})
}

// runHook runs a program under the promise until it exits, from the Before or the After list.
func (t *Term) runHook(program Program, env []string, limit time.Duration) hookResult {
	t.call(func() {
		t.hook = guard.Command{
			Path: program.Path, Args: program.Args, Env: withVariables(t.besideEnvironment(), slices.Concat(env, program.Env)...), Streams: guard.HookStreams,
		}
		if t.signals != nil {
			t.hook.Placement = t.plan.Signals.Placement
		}
		t.machine.RunHook(clock.Now(), limit)
	})
	select {
	case result := <-t.hookEnded:
		return result
	case <-t.over:
		return hookResult{Hook: term.Hook{Moot: true}}
	}
}

type hookResult struct {
	term.Hook
	refusal error
}

var errKilled = errors.New("it was killed")

// failure says what went wrong with a hook or check, if anything.
func (h hookResult) failure(limit time.Duration) error {
	switch {
	case h.TimedOut:
		return fmt.Errorf("still running after %v, so %w", limit, errKilled)
	case h.TooLate:
		return fmt.Errorf("cannot run it: %w", guard.ErrOverdue)
	case h.refusal != nil:
		return fmt.Errorf("cannot run it: %w; %s", h.refusal, execRemedy(h.refusal))
	case h.Exit == nil:
		return errors.New("its guard process died")
	case h.Exit.Status != 0:
		return fmt.Errorf("exit status %d", h.Exit.Status)
	}
	return nil
}

// awaitStart reports whether COMMAND began to work before ctx was done.
func (t *Term) awaitStart(ctx context.Context) bool { return await(ctx, t.started) }

func await(ctx context.Context, event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-ctx.Done():
		return false
	}
}

// isDraining reports whether the job is on its way out, after a request to stop or in a wind-down.
func (t *Term) isDraining() bool { return closed(t.draining) }

func closed(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}

// endingFor says what a feature's reason leaves on the Lease, and as the exit status.
func endingFor(reason lease.Reason) lease.Outcome {
	ending := lease.Outcome{Reason: reason, Result: lease.Interrupted, Exit: ExitEnded}
	switch reason {
	case lease.OutOfTime:
		ending.Result, ending.Exit, ending.Faulty = lease.Failed, ExitMaxRun, true
	case lease.Lost, lease.Unhealthy, lease.HookFailed:
		ending.Faulty = true
	case lease.Preempted, lease.StepDown:
	default:
		ending.Exit = term.CommandsStatus
	}
	return ending
}
