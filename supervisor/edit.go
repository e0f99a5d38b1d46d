package supervisor

import (
	"syscall"
	"time"

	"leaderexec/lock"
	"leaderexec/signals"
)

// A dismissal is the error of work that a signal ended.
type dismissal struct{ by syscall.Signal }

func (d dismissal) Error() string { return "got " + signals.Name(d.by) }

// edit goes on until the Edit is made or fails, or leaderexec is told to finish.
func (p *Plan) edit(lease string, edit *lock.Edit) error {
	config := lock.Config{Elector: lock.All(lease), Timing: p.Election.Timing, Edit: edit}
	campaign := lock.NewCampaign(p.Store, config, editListener{newListener(p)}, lock.Present)
	finished := make(chan error, 1)
	go func() { finished <- campaign.Run() }()
	for {
		select {
		case err := <-finished:
			return err
		case received := <-p.Signals.C:
			if sig := received.(syscall.Signal); p.Signals.EndsStandby(sig) {
				campaign.Leave(lock.Outcome{})
				<-finished
				return dismissal{sig}
			}
		}
	}
}

// An editListener reports only failures: the holder that an Edit sees is no news, and may be dead.
type editListener struct{ *listener }

func (editListener) Saw(lock.View)                {}
func (editListener) Renewed(time.Duration, error) {}
