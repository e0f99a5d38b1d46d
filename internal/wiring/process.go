package wiring

import (
	"os"
	"syscall"
	"time"

	"leaderexec/internal/backend"
	"leaderexec/internal/config"
	"leaderexec/internal/logging"
	"leaderexec/signals"
	"leaderexec/supervisor/feature/notify"
	"leaderexec/supervisor/output"
)

const (
	// stoppingTimeout is how long reports and output may delay the exit after a request to stop.
	stoppingTimeout = 3 * time.Second
	// cancelTimeout is how long cancelled reports get to log that. A store whose disk hangs never returns.
	cancelTimeout = time.Second
)

// A Process is what all jobs of one leaderexec process share.
type Process struct {
	Config  *config.Process
	Log     *logging.Logger
	Backend backend.Backend

	sink   *output.Sink
	outbox *notify.Outbox
}

// NewProcess returns a Process without jobs.
func NewProcess(settings *config.Process, log *logging.Logger, opened backend.Backend) Process {
	return Process{
		Config:  settings,
		Log:     log,
		Backend: opened,
		sink:    &output.Sink{Stdout: os.Stdout, Stderr: os.Stderr},
		outbox:  notify.NewOutbox(),
	}
}

// Finish waits for the jobs' reports, and until their output has been written. isStopping says that
// leaderexec has been asked to stop. Call it after the last job has ended, within guard.Supervise.
//
// Without a request to stop, a slow reader of the output delays the exit as it would have delayed the job.
func (p Process) Finish(subscription *signals.Subscription, isStopping bool) {
	giveUpReports := time.AfterFunc(notify.DeliveryTime, p.outbox.Cancel)
	defer giveUpReports.Stop()
	reported := make(chan struct{})
	finished := make(chan struct{})
	go func() { // It is not joined after a timeout, since a write cannot be interrupted.
		p.outbox.Wait()
		close(reported)
		p.sink.Wait()
		close(finished)
	}()

	for !isStopping {
		select {
		case <-finished:
			return
		case sig := <-subscription.C:
			isStopping = subscription.EndsStandby(sig.(syscall.Signal))
		}
	}
	awaitFor(finished, stoppingTimeout)
	p.outbox.Cancel()
	awaitFor(reported, cancelTimeout)
}

func awaitFor(event <-chan struct{}, timeout time.Duration) {
	select {
	case <-event:
	case <-time.After(timeout):
	}
}
