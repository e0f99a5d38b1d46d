package supervisor

import (
	"context"
	"syscall"
	"time"

	"github.com/oklog/run"
)

// observerTimeout is how long observers get to finish their work after the last attempt.
const observerTimeout = 3 * time.Second

// Run calls main, which makes the attempts. Meanwhile it runs the plan's observers and the given
// background tasks, whose context ends after main has returned. Run returns once all have stopped.
// Call it once, within [guard.Supervise].
func (s *Supervisor) Run(main func() Result, background ...func(context.Context)) Result {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	var group run.Group
	addTask := func(task func(context.Context)) {
		group.Add(func() error {
			task(ctx)
			<-ctx.Done() // The group ends when any actor returns, and only main may end it.
			return nil
		}, func(error) {})
	}
	for _, queue := range s.queues {
		addTask(func(ctx context.Context) { queue.runObserver(ctx, s) })
	}
	for _, task := range background {
		addTask(task)
	}

	var result Result
	group.Add(func() error {
		result = main()
		if sig := s.finishObservers(result); result.StoppedBy == 0 {
			result.StoppedBy = sig
		}
		return nil
	}, func(error) { cancel() })
	_ = group.Run() // No actor returns an error.
	return result
}

// finishObservers tells the observers that no more events will come, and gives them time to finish.
// It returns the signal if a request to stop has ended that time, or else 0.
func (s *Supervisor) finishObservers(result Result) syscall.Signal {
	for _, queue := range s.queues {
		queue.close()
	}
	stoppedOnStandby := result.StoppedBy != 0 && result.Reason == ""
	if stoppedOnStandby || result.MustExit {
		return 0
	}
	timeout := time.After(observerTimeout)
	for waiting := s.queues; len(waiting) > 0; {
		select {
		case <-waiting[0].observerDone:
			waiting = waiting[1:]
		case <-timeout:
			return 0
		case received := <-s.signals.C:
			if sig := received.(syscall.Signal); s.signals.EndsStandby(sig) {
				return sig
			}
		}
	}
	return 0
}
