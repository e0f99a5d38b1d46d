package supervisor

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/lock"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/signals"
	"leaderexec/supervisor/guard"
)

// A Supervisor runs one job's attempts, and holds the state that outlives an attempt.
//
// Attempt, Interruptible and Edit read the job's signals, so only one of them may run at a time.
// Call them from the function that is passed to [Supervisor.Run].
type Supervisor struct {
	Log zerolog.Logger

	plan    Plan
	signals *signals.Subscription
	// queues has one entry for each of the plan's observers.
	queues []*eventQueue
	// logged remembers what has been logged, so that later attempts do not repeat it.
	logged logMemory

	// campaign is the current attempt's, or that of the last one.
	campaign atomic.Pointer[lock.Campaign]
	// groupListener is nil until ListenToGroup has started one.
	groupListener atomic.Pointer[guard.GroupListener]
}

// New returns a Supervisor for the plan, which reacts to the subscription's signals.
// It starts nothing.
func New(plan Plan, subscription *signals.Subscription, log zerolog.Logger) *Supervisor {
	s := &Supervisor{Log: log, plan: plan, signals: subscription}
	for _, observer := range plan.Features.Observers {
		s.queues = append(s.queues, newEventQueue(observer))
	}
	return s
}

// Plan returns a copy of the plan.
func (s *Supervisor) Plan() Plan { return s.plan }

// Promise passes a holder's request for a promise to the current attempt.
func (s *Supervisor) Promise(ctx context.Context, question election.Question) error {
	campaign := s.campaign.Load()
	if campaign == nil {
		return election.ErrOtherCandidate
	}
	return campaign.Promise(ctx, question)
}

// Interruptible runs work between attempts. If a signal asks leaderexec to stop, it cancels the
// work's context, waits for the work to return, and returns a [StopError].
func (s *Supervisor) Interruptible(work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	finished := make(chan error, 1)
	go func() { finished <- work(ctx) }()
	for {
		select {
		case err := <-finished:
			return err
		case received := <-s.signals.C:
			sig := received.(syscall.Signal)
			if !s.signals.EndsStandby(sig) {
				s.logSignalDroppedOnStandby(sig)
				continue
			}
			s.logNoLongerWaiting(sig)
			cancel()
			<-finished
			return StopError{Signal: sig}
		}
	}
}

// Edit changes a Lease between attempts, without acquiring it. It retries a failing server for the
// timeout, or for the lease duration if that is longer. A signal interrupts it, as in Interruptible.
func (s *Supervisor) Edit(name string, timeout time.Duration, change edit.Edit) (edit.Result, error) {
	editor := s.editor(timeout)
	failures := failureLog{log: s.Log}
	editor.Failed = failures.failed

	var result edit.Result
	err := s.Interruptible(func(ctx context.Context) (err error) {
		result, err = editor.Make(ctx, name, change)
		return err
	})
	return result, err
}

// EditInBackground changes a Lease without acquiring it, and retries until ctx is done.
// It reads no signals and logs nothing, so it may run during an attempt.
func (s *Supervisor) EditInBackground(ctx context.Context, name string, change edit.Edit) (edit.Result, error) {
	return s.editor(Forever).Make(ctx, name, change)
}

func (s *Supervisor) editor(timeout time.Duration) edit.Editor {
	return edit.Editor{
		Link:     lock.Link{Store: s.plan.Election.Store},
		Timing:   s.plan.Election.Timing,
		Features: s.plan.Election.Recorders,
		RetryFor: timeout,
		Seed:     rand.Uint64(),
	}
}
