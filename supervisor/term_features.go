package supervisor

import (
	"context"
	"sync"
	"syscall"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/supervisor/guard/protocol"
)

// This file starts and joins the goroutines of a term's features.

// featureState connects a Term's driver with its features. Features run on goroutines of their own,
// so that none of them can delay a deadline or a signal.
type featureState struct {
	// calls carries functions to the driver, until driverDone closes.
	calls      chan func()
	driverDone chan struct{}

	// launched closes when COMMAND has been forked.
	launched chan struct{}
	// working closes at the same time, or for a warm job when it has been activated.
	working chan struct{}
	// draining closes when a request to stop has arrived, or a wind-down has begun.
	draining     chan struct{}
	markDraining func()

	// watchContext ends when one of the watchers has ended the term, or when the job is gone.
	watchContext context.Context
	stopWatchers func()
	// watchers counts the Watchers and the OnStopping function. The release waits for them.
	watchers         *sync.WaitGroup
	killStoppingHook func()
	// steps counts the Before or After step that is running.
	steps *sync.WaitGroup
	// result is the copy of the Result that the After steps read and change.
	result Result

	// hook is the command that a step has asked for with RunHook, and hookEnded gets the answer.
	hook      protocol.Command
	hookEnded chan HookResult
	// execErrno is why the guard could not execute the last command, or 0.
	execErrno syscall.Errno
}

func newFeatureState() featureState {
	ctx, cancel := context.WithCancel(context.Background())
	draining := make(chan struct{})
	return featureState{
		calls:        make(chan func()),
		driverDone:   make(chan struct{}),
		launched:     make(chan struct{}),
		working:      make(chan struct{}),
		draining:     draining,
		markDraining: sync.OnceFunc(func() { close(draining) }),
		watchContext: ctx,
		stopWatchers: cancel,
		watchers:     new(sync.WaitGroup),
		steps:        new(sync.WaitGroup),
		hookEnded:    make(chan HookResult, 1),
	}
}

// onDriver runs work on the driver's goroutine and waits for it.
// It does nothing if the driver has returned.
func (t *Term) onDriver(work func()) {
	done := make(chan struct{})
	call := func() {
		defer close(done)
		work()
	}
	select {
	case t.features.calls <- call:
		<-done
	case <-t.features.driverDone:
	}
}

// end stops the job for a feature's reason.
func (t *Term) end(reason lease.Reason) {
	isYield := reason == lease.Preempted || reason == lease.StepDown
	t.onDriver(func() {
		if isYield {
			t.machine.Yield(clock.Now(), outcomeFor(reason))
		} else {
			t.machine.End(outcomeFor(reason))
		}
	})
}

func (t *Term) runBeforeStep(index int) {
	t.features.steps.Go(func() {
		reason := t.plan.Features.Before[index](t)
		if reason != "" {
			t.end(reason)
		}
		t.onDriver(t.stepEnded)
	})
}

// runAfterStep joins the watchers in step 0. The plan's After steps follow, from index 1.
func (t *Term) runAfterStep(index int) {
	t.features.steps.Go(func() {
		if index == 0 {
			t.joinWatchers()
		} else {
			t.plan.Features.After[index-1](t, &t.features.result)
		}
		t.onDriver(func() {
			t.result = t.features.result
			t.stepEnded()
		})
	})
}

func (t *Term) stepEnded() {
	t.handlePendingSignals()
	t.machine.StepEnded()
}

// startWarming starts the watchers of a warm job. Call it before the driver starts.
func (t *Term) startWarming() {
	if t.IsWarm() {
		t.env = t.plan.warmEnvironment()
		t.startWatchers(t.plan.Features.Warming)
	}
}

func (t *Term) startWatchers(watchers []Watcher) {
	for _, watch := range watchers {
		t.features.watchers.Go(func() {
			reason := watch(t.features.watchContext, t)
			if reason != "" {
				t.end(reason)
				t.features.stopWatchers()
			}
		})
	}
}

func (t *Term) startStoppingHook() {
	ctx, cancel := context.WithCancel(context.Background())
	t.features.killStoppingHook = cancel
	t.features.watchers.Go(func() {
		t.plan.Features.OnStopping(ctx, t)
		t.onDriver(func() { t.machine.StoppingHookEnded(clock.Now()) })
	})
}

func (t *Term) joinWatchers() {
	t.features.stopWatchers()
	t.features.watchers.Wait()
}

// joinFeatures waits for every goroutine of this file. Call it after the driver has returned.
func (t *Term) joinFeatures() {
	t.joinWatchers()
	t.features.steps.Wait()
}
