package supervisor

import (
	"context"
	"errors"
	"math/rand/v2"
	"syscall"
	"time"

	"leaderexec/lock"
	"leaderexec/lock/edit"
	"leaderexec/signals"
)

// A dismissal is the error of work that a signal ended.
type dismissal struct{ by syscall.Signal }

func (d dismissal) Error() string { return "got " + signals.Name(d.by) }

// ResultOf is for an error that ends leaderexec outside a try.
func ResultOf(err error) Result {
	if stopped, ok := errors.AsType[dismissal](err); ok {
		return Result{Exit: signals.ExitStatus(stopped.by), DismissedBy: stopped.by}
	}
	return Result{Err: err}
}

// Interruptible runs work between tries. A signal that ends a standby cancels its context, and is then the error.
func (p *Plan) Interruptible(work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	finished := make(chan error, 1)
	go func() { finished <- work(ctx) }()
	for {
		select {
		case err := <-finished:
			return err
		case received := <-p.Signals.C:
			sig := received.(syscall.Signal)
			if p.Signals.EndsStandby(sig) {
				p.Log.Info().Msgf("got %s; no longer waiting", signals.Name(sig))
				cancel()
				<-finished
				return dismissal{sig}
			}
			p.warnOfDropped(sig, false)
		}
	}
}

// Editor gives a failing server the given time, and logs nothing.
func (p *Plan) Editor(patience time.Duration) edit.Editor {
	return edit.Editor{Link: lock.Link{Store: p.Store}, Timing: p.Election.Timing, Features: p.Recorders, Patience: patience, Seed: rand.Uint64()}
}

// Edit makes one between tries.
func (p *Plan) Edit(name string, patience time.Duration, change edit.Edit) (result edit.Result, err error) {
	editor := p.Editor(patience)
	editor.Failed = newListener(p).Failed
	err = p.Interruptible(func(ctx context.Context) (err error) {
		result, err = editor.Make(ctx, name, change)
		return err
	})
	return result, err
}
