package supervisor

import (
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"os"
	"slices"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/lock/queue"
	"leaderexec/signals"
	"leaderexec/supervisor/guard"
)

// Try is the plain [Attempt]. Call it within [guard.Supervise].
func (p *Plan) Try(first ...election.Hooks) Result {
	config := p.Election
	config.ID, config.Seed = rand.Text()[:16], mathrand.Uint64()
	gate := new(queue.Gate)
	if p.Warm != nil {
		first = append([]election.Hooks{gate}, first...)
	}
	config.Hooks = append(lock.Features(slices.Clip(first)), config.Hooks)
	options := guard.Options{Will: p.Will(config.ID), Warm: p.Warm != nil}
	if p.Renewer != nil {
		options.Renewer = p.Renewer(config.ID)
	}
	var trace *os.File
	if p.Trace != nil {
		if trace = p.Trace.leave(p, config.ID); trace != nil {
			options.Share = trace.Name()
		}
	}
	heard, news := newListener(p), new(announcer)
	campaign := lock.NewCampaign(p.Store, config, heard, lease.Present)
	t := p.newTerm(campaign, options, news, os.Getpid() == 1)
	t.signals, t.condition.unhealthy = p.Signals.C, p.Warm != nil

	p.Observers.publish(Event{Kind: StandingBy, Healthy: p.Warm == nil})
	if p.Warm != nil {
		t.env = p.Warm.environment(p)
		t.watch(p.Warm.watchers(gate))
	}
	finished := make(chan error, 1)
	go func() { finished <- campaign.Run() }()
	failure := t.drive()

	result := t.result
	result.Err, result.DismissedBy, result.Lasted = failure, t.machine.DismissedBy(), news.lasted
	switch {
	case result.MustExit():
		p.deserted = trace // Only the exit may unlock it.
		return result      // Not even a health check is waited for: it may be as hard to kill.
	case failure != nil:
		campaign.Leave(lease.Outcome{})
	case result.Reason == "" && result.DismissedBy != 0:
		result.Exit = signals.ExitStatus(result.DismissedBy)
	}
	if err := <-finished; errors.Is(err, election.ErrUnreleased) {
		p.Log.Warn().Msg(err.Error())
		result.unreleased = err
	} else if result.Reason == "" && result.DismissedBy == 0 && result.Err == nil {
		result.Err = err
	}
	result.began, result.last = heard.acquired, heard.last
	t.endWatching()
	t.dismiss() // The guard had to outlive the release, to make it if we were killed first.
	erase(trace)
	return result
}
