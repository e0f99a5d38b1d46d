package supervisor

import (
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
)

// A campaignLogger logs what one attempt's election sees. Its state only prevents repeats.
type campaignLogger struct {
	log        zerolog.Logger
	timing     lease.Timing
	storeFlags string
	logged     *logMemory
	failures   failureLog

	renewalsFail        bool
	explainedUnreleased bool
	// lastErasure identifies the last deletion or replacement of the Lease that was logged, by its end.
	lastErasure clock.Instant
	lastPlace   string
	lastPause   pause.Pause
	// peerFailingSince says when each standby stopped giving promises, by candidate ID.
	// The time is clock.Never once the failure has been logged.
	peerFailingSince map[string]clock.Instant
}

func newCampaignLogger(s *Supervisor) *campaignLogger {
	return &campaignLogger{
		log:              s.Log,
		timing:           s.plan.Election.Timing,
		storeFlags:       s.plan.Election.StoreFlags,
		logged:           &s.logged,
		failures:         failureLog{log: s.Log},
		peerFailingSince: map[string]clock.Instant{},
	}
}

// notReadyReason logs each change, since a stalled rollout has no other explanation.
func (c *campaignLogger) notReadyReason(reason string) {
	if reason == c.logged.notReadyReason {
		return
	}
	c.logged.notReadyReason = reason
	if reason == "" {
		c.log.Info().Msg("this revision no longer blocks a rollout")
	} else {
		c.log.Info().Msg(reason)
	}
}

func (c *campaignLogger) pause(v election.View) {
	paused := pause.Of(v.Record)
	if paused != c.lastPause && paused.InForce(v.Now.Wall) {
		c.lastPause = paused
		c.log.Info().Msgf("Lease %q is %s", v.Name, paused)
	}
}

func (c *campaignLogger) queuePlace(place string) {
	if place != c.lastPlace && place != "" {
		c.log.Info().Msg(place)
	}
	c.lastPlace = place
}

// unreleasedTerm explains a wait, possibly a long one, for a Lease that shows no holder.
func (c *campaignLogger) unreleasedTerm(v election.View) {
	if c.explainedUnreleased || !v.Record.Exists() || v.Record.Spec.Holder != "" {
		return
	}
	mustWait := v.Tenure > 0 && v.Unavailable() && !v.SeenToChange
	if !mustWait || v.Term.BelongsTo(v.Candidate) {
		return
	}
	c.explainedUnreleased = true
	c.log.Warn().Msgf("Lease %q has no holder, but its last term was not released and may still have a job, "+
		"so it is free only in %v; "+
		`if none runs, remove the annotation %sterm (with --local, the note "term") and start again`,
		v.Name, v.Tenure, lease.AnnotationPrefix)
}

// otherHolder says who this candidate is waiting for.
func (c *campaignLogger) otherHolder(v election.View, role election.Role, live bool) {
	hasRideOut := v.TermIsCurrent && v.Term.Short != 0
	switch {
	case live:
		c.log.Info().Msgf("Lease %q is %s", v.Name, v.Record.Describe())
		if hasRideOut && role == election.Wanted && v.Timing.RideOut == 0 {
			c.slowTakeover(v)
		}
		if hasRideOut && role != election.Wanted {
			c.slowTakeoverAcrossPool(v)
		}
	case hasRideOut:
		c.mayBeRidingOut(v)
	default:
		c.log.Info().Msgf("Lease %q looks abandoned by %s; it is free in %v unless renewed",
			v.Name, v.Record.Spec.Holder, timeUntil(v, v.ExpiresAt()))
	}
	c.foreignDuration(v)
}

// slowTakeover advises a standby that lacks the holder's --ride-out.
func (c *campaignLogger) slowTakeover(v election.View) {
	c.logged.slowTakeover.Do(func() {
		c.log.Info().Msgf("the holder has --ride-out, so this process would wait up to %v if it were lost; "+
			"add --ride-out and --listen to take over in %v", longestWait(v), v.Term.ShortDuration())
	})
}

// slowTakeoverAcrossPool warns a plain run that waits for a slot, or a slot's candidate that waits for
// a plain run. Neither can be the other's peer, because neither may acquire the other's Lease.
func (c *campaignLogger) slowTakeoverAcrossPool(v election.View) {
	c.logged.slowTakeoverAcrossPool.Do(func() {
		c.log.Warn().Msgf("a plain run and a slot cannot be each other's peers, so this process would wait up to %v "+
			"if the holder of Lease %q were lost; that holder needs a standby of its own kind for a quick takeover",
			longestWait(v), v.Name)
	})
}

// longestWait allows for a term whose duration is still growing.
func longestWait(v election.View) time.Duration {
	if v.Term.Grows {
		return max(v.Tenure, v.Record.Longest())
	}
	return v.Tenure
}

// foreignDuration warns of a holder that is another kind of elector, with another lease duration.
func (c *campaignLogger) foreignDuration(v election.View) {
	_, isHold := v.Record.HoldEnds()
	theirs := v.Record.Spec.Duration()
	ours := v.Timing.Stated().Lease
	if v.TermIsCurrent || isHold || theirs == ours {
		return
	}
	remedy := "give every candidate the same --lease-duration"
	if v.Timing.RideOut > 0 {
		remedy = "give that elector the longer duration that --ride-out uses"
	}
	c.logged.foreignDuration.Do(func() {
		c.log.Warn().Msgf("the holder of Lease %q is not leaderexec and has a duration of %v, not %v; "+
			"some electors use their own, so %s", v.Name, theirs, ours, remedy)
	})
}

func (c *campaignLogger) renewal(took time.Duration, err error) {
	if err == nil && c.renewalsFail {
		c.log.Info().Msg("renewals work again")
		c.failures.reset()
	}
	c.renewalsFail = err != nil
	c.log.Debug().Dur("took", took).Err(err).Msg("renewal")
}

func (c *campaignLogger) polling(err error) {
	c.logged.polling.Do(func() {
		c.log.Warn().Msgf("polling every %v, which makes handovers slower: %v", c.timing.Retry, err)
	})
}

// peerAnswer warns once about each standby that has given no promise for a while.
func (c *campaignLogger) peerAnswer(peer lease.Offer, err error) {
	const maxTracked = 4 * lease.MaxPeers
	since, wasFailing := c.peerFailingSince[peer.Candidate]
	switch {
	case err == nil:
		delete(c.peerFailingSince, peer.Candidate)
	case !wasFailing && len(c.peerFailingSince) >= maxTracked:
		clear(c.peerFailingSince) // Most of those standbys have exited long ago.
	case !wasFailing:
		c.peerFailingSince[peer.Candidate] = clock.Now()
	case clock.Now().Sub(since) > c.timing.Renew/3:
		c.peerFailingSince[peer.Candidate] = clock.Never
		c.log.Warn().Msgf("the standby %s at %s has not promised to wait, so it cannot be a peer: %v",
			peer.Identity, peer.Address, err)
	}
}

// timeUntil returns the time from the view to the instant, in whole seconds and never negative.
func timeUntil(v election.View, instant clock.Instant) time.Duration {
	return max(instant.Sub(v.Now.Mono), 0).Round(time.Second)
}
