package supervisor

import (
	"errors"
	"syscall"
	"time"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/signals"
)

// A dismissal is the error of work that a signal ended.
type dismissal struct{ by syscall.Signal }

func (d dismissal) Error() string { return "got " + signals.Name(d.by) }

// resultOf is for an error that ends leaderexec before any try.
func resultOf(err error) Result {
	if stopped, ok := errors.AsType[dismissal](err); ok {
		return Result{Exit: signals.ExitStatus(stopped.by), DismissedBy: stopped.by}
	}
	return Result{Err: err}
}

// edit goes on until the Edit is made or fails, or leaderexec is told to finish.
func (p *Plan) edit(name string, edit *lock.Edit) error {
	return p.runEdit(name, edit, editListener{listener: newListener(p)})
}

// editAndTell lets the observers see the Lease too.
func (p *Plan) editAndTell(name string, edit *lock.Edit) error {
	return p.runEdit(name, edit, editListener{listener: newListener(p), observers: p.Observers})
}

func (p *Plan) runEdit(name string, edit *lock.Edit, heard editListener) error {
	config := lock.Config{Elector: election.All(name), Timing: p.Election.Timing, Edit: edit}
	campaign := lock.NewCampaign(p.Store, config, heard, lease.Present)
	finished := make(chan error, 1)
	go func() { finished <- campaign.Run() }()
	for {
		select {
		case err := <-finished:
			return err
		case received := <-p.Signals.C:
			if sig := received.(syscall.Signal); p.Signals.EndsStandby(sig) {
				campaign.Leave(lease.Outcome{})
				<-finished
				return dismissal{sig}
			}
		}
	}
}

// An editListener logs only failures: the holder that an Edit sees is no news, and may be dead.
type editListener struct {
	*listener
	observers Observers
}

func (l editListener) Saw(v lock.View) {
	l.observers.publish(Event{Kind: LeaseSeen, Lease: v.Name, Record: v.Record, LiveUntil: v.LiveUntil(v.Now)})
}

func (editListener) Renewed(time.Duration, error) {}
