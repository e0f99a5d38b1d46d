package scheduler

import (
	"context"
	"math/rand/v2"
	"time"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// realIdler is the Idler of a job that runs in real time.
type realIdler struct {
	job        *Job
	supervisor *supervisor.Supervisor
}

func (realIdler) Now() lease.Now { return lease.ReadClocks() }

func (i realIdler) Idle(wait func(Sleeper) error) error {
	settings := i.supervisor.Plan().Election
	return i.supervisor.Interruptible(func(ctx context.Context) error {
		return wait(&realSleeper{ctx: ctx, job: i.job, store: settings.Store, timing: settings.Timing})
	})
}

// realSleeper is the Sleeper for one call of Idle.
type realSleeper struct {
	// ctx ends when a signal asks leaderexec to stop, and when Idle returns.
	ctx    context.Context
	job    *Job
	store  lease.Store
	timing lease.Timing
	// changes is nil until the watch has been started.
	changes chan lease.Record
}

// interruption returns why waiting must end, or nil.
func (w *realSleeper) interruption() error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	return w.job.errIfRetired()
}

func (w *realSleeper) Sleep(duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-w.ctx.Done():
	case <-w.job.retired:
	}
	return w.interruption()
}

func (w *realSleeper) AwaitPermit() (Permit, error) {
	return w.job.scheduler.permits.acquire(w.ctx, w.job)
}

func (w *realSleeper) NextChange(timeout time.Duration) (lease.Record, bool, error) {
	if w.changes == nil {
		w.changes = make(chan lease.Record)
		// The context stops this goroutine. It is not joined, because a store whose disk hangs
		// ignores the context, and that must not delay a run or the exit.
		go w.watch()
	}
	select {
	case record := <-w.changes:
		return record, true, nil
	case <-time.After(timeout):
		return lease.Record{}, false, nil
	case <-w.ctx.Done():
	case <-w.job.retired:
	}
	return lease.Record{}, false, w.interruption()
}

// watch sends each state of the Lease to w.changes, and restarts a watch that ends.
// If watches are refused, it ends up reading the Lease about once per lease duration.
func (w *realSleeper) watch() {
	var backoff time.Duration
	for w.ctx.Err() == nil {
		began := time.Now()
		err := w.store.Watch(w.ctx, w.job.lease, w.report)
		backoff = watchBackoff(backoff, time.Since(began), w.timing)
		if lease.Incurable(err) {
			w.readOnce()
		}
		supervisor.Sleep(w.ctx, backoff/2+rand.N(backoff/2))
	}
}

// watchBackoff returns the longest delay before the next watch. It doubles up to the lease duration,
// and starts again after a watch that has lasted.
func watchBackoff(previous, lasted time.Duration, timing lease.Timing) time.Duration {
	if lasted > timing.Lease {
		previous = 0
	}
	shortest := max(timing.Retry/4, time.Millisecond)
	return min(max(2*previous, shortest), timing.Lease)
}

func (w *realSleeper) readOnce() {
	request := election.Request{Op: election.Read, Record: lease.Record{Name: w.job.lease}, Timeout: w.timing.Renew}
	record, err := lock.Link{Store: w.store}.Send(w.ctx, request)
	if err == nil {
		w.report(record)
	}
}

func (w *realSleeper) report(record lease.Record) {
	select {
	case w.changes <- record:
	case <-w.ctx.Done():
	}
}
