package observe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// A PodLabel keeps a label and a deletion cost on the leader's pod, and removes them from other pods.
// This file decides when to update the pods, and labelpatch.go updates them.
type PodLabel struct {
	API API
	// Pod is the name of this process's pod.
	Pod        string
	Key, Value string
	// Recheck is how often a leader corrects changes by a person, or by a predecessor's late request.
	Recheck time.Duration
	Log     zerolog.Logger
}

// Observer starts by removing the label, which a crash may have left on this same pod.
func (l PodLabel) Observer() supervisor.Observer {
	return supervisor.Observer{
		Kinds: serviceEvents,
		Run: func(ctx context.Context, _ *supervisor.Supervisor, events <-chan *supervisor.Event) {
			labeller := labeller{PodLabel: l, events: events, timer: time.NewTimer(0)}
			defer labeller.timer.Stop()
			labeller.run(ctx)
		},
	}
}

// A labeller is the state of a running PodLabel.
type labeller struct {
	PodLabel
	// events is nil once the channel has closed.
	events <-chan *supervisor.Event
	// timer fires when the pods are to be reconciled, even without an event.
	timer *time.Timer

	job service
	// upToDate is set while the pods are believed to match the job's state.
	upToDate bool
	// failures counts those in a row.
	failures int
	// lastFailure is the last error's text, so that the same one is not logged repeatedly.
	lastFailure string
}

// run returns when there are no more events and the pods are up to date, or when ctx is done.
func (l *labeller) run(ctx context.Context) {
	for l.events != nil || !l.upToDate {
		select {
		case <-ctx.Done():
			return
		case event, open := <-l.events:
			if !open {
				l.events = nil
				continue
			}
			l.apply(event)
			if l.upToDate || len(l.events) > 0 {
				continue // Reconcile only for the latest state.
			}
		case <-l.timer.C:
		}

		err := l.reconcile(ctx)
		isPermanent := errors.Is(err, lease.ErrDenied) || apierrors.IsNotFound(err)
		if isPermanent && l.events == nil {
			return // Retries would only delay the exit.
		}
		l.scheduleNext(err)
	}
}

func (l *labeller) apply(event *supervisor.Event) {
	wasServing := l.job.serving()
	l.job.update(event)
	// A new leader removes the label from its predecessor immediately, even before it serves.
	if l.job.serving() != wasServing || event.Kind == supervisor.TermBegan {
		l.upToDate = false
	}
}

// scheduleNext takes the result of a reconciliation, and sets the timer for the next one.
func (l *labeller) scheduleNext(err error) {
	if apierrors.IsConflict(err) {
		l.timer.Reset(retryDelay(1)) // A pod has changed since it was listed, which is no failure.
		return
	}
	l.upToDate = err == nil
	if err != nil {
		l.failures++
		l.logFailure(err)
		l.timer.Reset(retryDelay(l.failures))
		return
	}
	l.failures = 0
	if l.job.serving() {
		l.timer.Reset(l.Recheck)
	} else {
		l.timer.Stop()
	}
}

func (l *labeller) logFailure(err error) {
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("%w; name this pod with --pod-name", err)
	}
	if l.failures == 1 || err.Error() != l.lastFailure {
		l.Log.Warn().Msgf("--label-pod failed, and will be retried: %v", err)
	}
	l.lastFailure = err.Error()
}
