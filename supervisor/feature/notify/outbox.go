package notify

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/supervisor"
)

const (
	// DeliveryTime is how long a URL is retried, and how long the process waits for its reports.
	DeliveryTime = 30 * time.Second
	// maxWaiting bounds the reports that wait for one slow destination.
	maxWaiting = 64
)

// errExiting is why a report is given up when the Outbox is closed.
var errExiting = errors.New("leaderexec is exiting")

// An Outbox owns the goroutines that send a process's reports. They may outlive their job, so that the
// next version of a crontab's job need not wait for them.
type Outbox struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	senders sync.WaitGroup
	// closing ends what has been planned for later.
	closing      context.Context
	beginClosing func()
}

// NewOutbox returns an Outbox that has started nothing.
func NewOutbox() *Outbox {
	ctx, cancel := context.WithCancelCause(context.Background())
	closing, beginClosing := context.WithCancel(ctx)
	return &Outbox{ctx: ctx, cancel: cancel, closing: closing, beginClosing: beginClosing}
}

// Wait returns when every report has been sent or given up. Call it after the last job has ended.
func (o *Outbox) Wait() {
	o.beginClosing()
	o.senders.Wait()
}

// Cancel gives up the remaining reports. Each of them logs an error.
func (o *Outbox) Cancel() { o.cancel(errExiting) }

func (o *Outbox) start(work func(context.Context)) { o.senders.Go(func() { work(o.ctx) }) }

// startAfter calls work after the delay, unless it has been cancelled or the process is exiting by then.
func (o *Outbox) startAfter(delay time.Duration, work func()) (cancel func()) {
	ctx, cancel := context.WithCancel(o.closing)
	o.senders.Go(func() {
		defer cancel()
		if supervisor.Sleep(ctx, delay) {
			work()
		}
	})
	return cancel
}

// A lane sends the reports for one destination in order. Destinations do not wait for each other.
type lane struct {
	outbox *Outbox
	// name is the option or variable of the destination, for the log.
	name string
	log  zerolog.Logger

	mu      sync.Mutex
	waiting int
	// last closes when the newest report is done. It is nil before the first.
	last chan struct{}
}

// add calls send after the earlier reports, and logs its error. It does not block.
func (l *lane) add(send func(context.Context) error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting == maxWaiting {
		l.log.Error().Msgf("%s has not accepted the last %d reports, so this one is dropped", l.name, maxWaiting)
		return
	}
	l.waiting++
	previous, done := l.last, make(chan struct{})
	l.last = done
	l.outbox.start(func(ctx context.Context) {
		defer l.finish(done)
		if previous != nil {
			<-previous
		}
		err := context.Cause(ctx)
		if err == nil {
			err = send(ctx)
		}
		if err != nil {
			l.log.Error().Msgf("%s failed, so a report may not have arrived: %v", l.name, err)
		}
	})
}

func (l *lane) finish(done chan struct{}) {
	close(done)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting--
}
