package supervisor

import (
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/lease"
	"leaderexec/signals"
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/guard/protocol"
)

// successorsHeadStart delays this process's exit, and its guard's, after a release that someone waits for.
// Those exits take enough of the processor to slow down a successor on the same machine.
const successorsHeadStart = 10 * time.Millisecond

// Try is the plain [Attempt]. Call it within [guard.Supervise].
func (p *Plan) Try(first ...election.Feature) Result {
	config := p.Election
	config.ID, config.Seed = rand.Text()[:16], mathrand.Uint64()
	_, _ = rand.Read(config.Secret[:]) // It cannot fail.
	config.Features = append(lock.Features(slices.Clip(first)), config.Features)
	options := guard.Options{Setup: protocol.Setup{StopSignal: p.StopSignal, Ignored: p.Signals.Ignored}, Warm: p.Warm != nil}
	if p.Streams != nil {
		streams, done, err := p.Streams()
		if err != nil {
			return Result{Err: err}
		}
		defer done()
		options.Streams = streams
	}
	for _, prepare := range p.PrepareGuard {
		prepare(config.ID, &options.Setup)
	}
	heard := newListener(p)
	t := p.newTerm(lock.NewCampaign(p.Store, config, heard, lease.Present), options)

	t.campaign.Peers = p.Peers
	p.campaign.Store(t.campaign)
	p.Observers.Publish(Event{Kind: StandingBy})
	if p.Warm != nil {
		t.Env = p.Warm.environment(p)
		t.watch(p.Warm.During)
	}
	finished := make(chan error, 1)
	go func() { finished <- t.campaign.Run() }()
	failure := t.drive()

	result := t.result
	result.Err, result.DismissedBy, result.Lasted = failure, t.machine.DismissedBy(), t.reporter.lasted
	switch {
	case result.MustExit():
		return result // Not even a health check is waited for: it may be as hard to kill.
	case failure != nil:
		t.campaign.Leave(lease.Outcome{})
	case result.Reason == "" && result.DismissedBy != 0:
		result.Exit = signals.ExitStatus(result.DismissedBy)
	}
	if err := <-finished; errors.Is(err, election.ErrUnreleased) {
		result.Unreleased = &Leftover{config.ID, result.Outcome(), config.Elector.Names(), t.heldUntil()}
		if left := result.Unreleased.Until.Sub(clock.Now()); left > 0 {
			err = fmt.Errorf("%w; unless this process releases it later, only a peer can lead in the next %v", err, left.Round(time.Second))
		}
		p.Log.Warn().Msg(err.Error())
		p.LeftHeld(*result.Unreleased)
	} else if result.Reason == "" && result.DismissedBy == 0 && result.Err == nil {
		result.Err = err
	}
	result.Began, result.Last = heard.acquired, heard.last
	t.endWatching()
	if t.machine.Began() && len(queue.Of(result.Last.Notes)) > 0 {
		time.Sleep(successorsHeadStart)
	}
	if t.guard != nil {
		<-t.guard.Dismiss() // The guard stays until now, so that it can release if this process is killed first.
	}
	return result
}
