package supervisor

import (
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/lease"
	"leaderexec/signals"
	"leaderexec/supervisor/guard"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/output"
)

// successorHeadStart delays the exit of this process and its guard after a release that someone is
// waiting for. Those exits use enough CPU time to slow down a successor on the same machine.
const successorHeadStart = 10 * time.Millisecond

// Attempt stands by, runs the job for one term, and releases the Lease.
// The extra election features apply to this attempt only, and come before the plan's.
func (s *Supervisor) Attempt(extra ...election.Feature) Result {
	streams := new(output.Attempt)
	if open := s.plan.Job.OpenStreams; open != nil {
		var err error
		streams, err = open()
		if err != nil {
			return Result{Err: err}
		}
	}
	result := s.attemptWith(streams.Streams, extra)
	streams.Finish()
	s.Publish(Event{Kind: AttemptEnded, Result: &result, Output: streams.Recording})
	return result
}

func (s *Supervisor) attemptWith(streams guard.Streams, extra []election.Feature) Result {
	config := s.newCandidate(extra)
	options := guard.Options{Setup: s.guardSetup(), Streams: streams, Warm: s.plan.Job.Warm != nil}
	for _, prepare := range s.plan.Features.PrepareGuard {
		prepare(config.ID, &options.Setup)
	}

	listener := newCampaignListener(s)
	campaign := lock.NewCampaign(s.plan.Election.Store, config, listener, lease.ReadClocks)
	campaign.Peers = s.plan.Election.Peers
	s.campaign.Store(campaign)
	t := newTerm(s, campaign, options)

	s.Publish(Event{Kind: StandingBy})
	t.startWarming()
	campaignEnded := make(chan error, 1)
	go func() { campaignEnded <- campaign.Run() }()

	result := t.run()
	if result.MustExit {
		// No goroutine is joined: the process is about to exit, and a health check may be as
		// impossible to kill as the job.
		return result
	}
	if result.Err != nil {
		campaign.Leave(lease.Outcome{})
	} else if result.Reason == "" && result.StoppedBy != 0 {
		result.Exit = signals.ExitStatus(result.StoppedBy)
	}

	err := <-campaignEnded
	if errors.Is(err, election.ErrUnreleased) {
		result.Unreleased = &UnfinishedRelease{
			Candidate: config.ID,
			Outcome:   result.Outcome(),
			Leases:    s.plan.Election.Leases(),
			Acquired:  listener.acquired,
			HeldUntil: t.heldUntil(),
		}
		s.logFailedRelease(*result.Unreleased, err)
		s.ReportUnfinishedRelease(*result.Unreleased)
	} else if result.Reason == "" && result.StoppedBy == 0 && result.Err == nil {
		result.Err = err // The election gave up before there was a term.
	}
	result.Acquired = listener.acquired
	result.LastSeen = listener.lastSeen

	t.joinFeatures()
	if t.machine.Began() && hasWaiters(result.LastSeen) {
		time.Sleep(successorHeadStart)
	}
	// The guard has stayed until now so that it could release if this process were killed first.
	t.dismissGuard()
	return result
}

// newCandidate returns the configuration for one attempt's election.
func (s *Supervisor) newCandidate(extra []election.Feature) election.Config {
	config := s.plan.Election.Config
	config.ID = rand.Text()[:16]
	config.Seed = mathrand.Uint64()
	_, _ = rand.Read(config.Secret[:]) // It never fails.
	config.Features = slices.Concat(extra, config.Features)
	return config
}

func (s *Supervisor) guardSetup() protocol.Setup {
	return protocol.Setup{StopSignal: s.plan.Stopping.Signal, Ignored: s.signals.Ignored}
}

// ReportUnfinishedRelease publishes a [ReleaseFailed] event, so that package release retries the
// release in the background. Call it between attempts.
func (s *Supervisor) ReportUnfinishedRelease(unfinished UnfinishedRelease) {
	s.logged.unreleasedCandidate = unfinished.Candidate
	s.Publish(Event{Kind: ReleaseFailed, Release: unfinished})
}

func hasWaiters(record lease.Record) bool { return len(queue.Of(record.Annotations)) > 0 }
