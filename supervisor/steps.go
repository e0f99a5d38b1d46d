package supervisor

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/term"
)

// steps is how features meet a Term. They run on goroutines of their own, so
// that none can hold up a deadline or a signal.
type steps struct {
	// calls carries work to the Term's goroutine, until over closes.
	calls chan func()
	over  chan struct{}
	// These close when COMMAND has been forked; when it works, which a warm one does
	// once it is activated; and when a request to stop has come, or a wind-down has begun.
	launched, working, draining     chan struct{}
	beginDraining, killStoppingHook func()

	// watching ends when one of the watchers has ended the term, or the job is gone.
	watching     context.Context
	stopWatching func()
	watchers     *sync.WaitGroup
	// ended is the Result as the After list sees and changes it.
	ended Result

	hook      protocol.Command
	hookEnded chan HookResult
	// refusal is why the guard did not start the last command.
	refusal syscall.Errno
}

func newSteps() steps {
	s := steps{
		calls: make(chan func()), over: make(chan struct{}), hookEnded: make(chan HookResult, 1), watchers: new(sync.WaitGroup),
		launched: make(chan struct{}), working: make(chan struct{}), draining: make(chan struct{}),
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
		t.Plan.OnStopping(ctx, t)
		t.call(func() { t.machine.StoppingHookEnded(clock.Now()) })
	})
}

func (t *Term) runStep(action term.Action) {
	go func() {
		switch {
		case action.Kind == term.RunBefore:
			t.end(t.Plan.Before[action.Step](t))
		case action.Step == 0:
			t.endWatching()
		default:
			t.Plan.After[action.Step-1](t, &t.ended)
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

func (t *Term) watch(watchers []Watcher) {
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

// Environment returns the environment for a program that runs beside the job.
func (t *Term) Environment() (env []string) {
	t.call(func() { env = t.besideEnvironment() })
	return env
}

// Held reports whether the Lease is still held, and within its deadline.
func (t *Term) Held() (held bool) {
	t.call(func() { held = t.readLease() == nil && t.machine.Held(clock.Now()) })
	return held
}

// LetGo releases the Lease now, from the After list.
func (t *Term) LetGo() {
	t.call(func() {
		t.result = t.ended
		t.machine.LetGo()
	})
}

// RunHook runs a program under the promise until it exits, from the Before or the After list.
func (t *Term) RunHook(program Program, env []string, limit time.Duration) HookResult {
	t.call(func() {
		t.hook = program.asHook(WithVariables(t.besideEnvironment(), env...))
		t.hook.Placement = t.Plan.Signals.Placement
		t.machine.RunHook(clock.Now(), limit)
	})
	select {
	case result := <-t.hookEnded:
		return result
	case <-t.over:
		return HookResult{Hook: term.Hook{Moot: true}}
	}
}

// AwaitLaunch reports whether COMMAND was forked before ctx was done.
func (t *Term) AwaitLaunch(ctx context.Context) bool { return Await(ctx, t.launched) }

// AwaitWork reports whether COMMAND began to work before ctx was done.
func (t *Term) AwaitWork(ctx context.Context) bool { return Await(ctx, t.working) }

// IsRunning reports whether the job is up, and nothing has begun to end it. A server that daemonises lingers.
func (t *Term) IsRunning() (running bool) {
	t.call(func() {
		state := t.machine.State()
		running = state == term.Running || state == term.Lingering && t.Plan.Linger != nil && t.machine.Ending().Exit == 0
	})
	return running && !t.IsDraining()
}

// Wake has the election's features asked again.
func (t *Term) Wake() { t.campaign.Wake() }

// RecordOutcome is for the After list. It writes the outcome now instead of with
// the release, so that a hook that hangs or crashes cannot lose it.
func RecordOutcome(t *Term, result *Result) {
	t.campaign.Conclude(result.Outcome())
	status, changed := t.campaign.Status()
	for ; !status.Recorded && t.Held(); status, changed = t.campaign.Status() {
		if errors.Is(status.Trouble, lease.ErrNotesDropped) {
			return // Renewals work, so the term would never end; but no note will be stored.
		} else if status.Ride.Active {
			return // The hook should not wait for hours. The next renewal that works has the outcome.
		}
		<-changed
	}
	if status.Recorded {
		return
	}
	t.LetGo() // Only the release can carry it now.
	for ; status.Phase != election.Done; status, changed = t.campaign.Status() {
		<-changed
	}
}

// Await reports whether the channel closed before ctx was done.
func Await(ctx context.Context, event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-ctx.Done():
		return false
	}
}

// IsDraining reports whether the job is on its way out, after a request to stop or in a wind-down.
func (t *Term) IsDraining() bool { return IsClosed(t.draining) }

// IsClosed never blocks.
func IsClosed(event <-chan struct{}) bool {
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
	case lease.Preempted, lease.StepDown: // Interrupted with status 75, and no fault of the job's.
	default:
		ending.Exit = term.CommandsStatus
	}
	return ending
}
