package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// What a process that rides out outages says about that.

// Promise passes a holder's question to the present try.
func (p *Plan) Promise(ctx context.Context, q election.Question) error {
	if campaign := p.campaign.Load(); campaign != nil {
		return campaign.Promise(ctx, q)
	}
	return election.ErrStranger
}

func (r *reporter) rideChanged(t *Term) {
	ride, timing := t.status.Ride, t.Plan.Election.Timing
	switch {
	case t.status.Phase != election.Leading:
		ride = election.Ride{}
	case ride.Peers == r.ride.Peers:
	case ride.Peers == 0:
		t.Log.Info().Msgf("no peers are left; if this machine is lost, the Lease stays held for %v", timing.Stated().Lease)
	default:
		t.Log.Info().Int("peers", ride.Peers).Msg("the peers have changed")
	}
	if ride.Active && !r.ride.Active {
		condition := ""
		if ride.Weakest != (lease.Offer{}) {
			condition = ", while every peer keeps promising to wait"
		}
		t.Log.Warn().Msgf("riding out an outage: no renewal for %v, and the job can go on for %v more%s",
			timing.Renew.Round(time.Second/10), ride.Until.Sub(clock.Now()).Round(time.Second), condition)
	}
	if ride.Active != r.ride.Active || ride.Peers != r.ride.Peers {
		t.Plan.Observers.Publish(Event{Kind: RideChanged, Ride: ride})
	}
	r.ride = ride
}

// whyNoRide ends the message about a term that is overdue.
func (t *Term) whyNoRide() string {
	ride, limit := t.status.Ride, t.Plan.Election.Timing.RideOut
	peer := fmt.Sprintf("the peer %s at %s", ride.Weakest.Identity, ride.Weakest.Address)
	switch {
	case limit == 0:
		return "; to keep a job running through an outage of the server, use --ride-out"
	case ride.Weakest == lease.Offer{}:
		return fmt.Sprintf("; that has lasted longer than --ride-out %v", limit)
	case ride.Refusal != nil:
		return fmt.Sprintf("; and %s gave no promise to wait: %v", peer, ride.Refusal)
	}
	return fmt.Sprintf("; and no promise to wait came from %s in time", peer)
}

// heldUntil is about when the Lease of a term that could not release is free for everyone. It is zero if a peer is taking it anyway.
func (t *Term) heldUntil() clock.Instant {
	if errors.Is(t.status.Ride.Refusal, election.ErrTakingOver) {
		return 0
	}
	return t.status.Ride.Until
}

func (l *listener) Silent(v election.View) {
	l.plan.Log.Info().Msgf("%s has stopped renewing Lease %q, but may be riding out an outage with its job running; "+
		"only a peer can take it in the next %v, and --wait does not cut that short", v.Record.Spec.Holder, v.Name, max(v.FreeAt().Sub(v.Now.Mono), 0).Round(time.Second))
}

// warnOfSlowTakeover is for a standby that lacks the holder's --ride-out.
func (l *listener) warnOfSlowTakeover(v election.View) {
	if !v.Neighbour && v.Current && v.Term.Short != 0 && v.Timing.RideOut == 0 && !l.plan.warned.takeover {
		l.plan.warned.takeover = true
		l.plan.Log.Info().Msgf("the holder has --ride-out, so this process would wait %v if it were lost; add --ride-out and --listen to take over in %v",
			v.Tenure, v.Term.ShortDuration())
	}
}

// Asked warns once of each standby that has failed for a while.
func (l *listener) Asked(peer lease.Offer, err error) {
	since, failing := l.silentPeers[peer.Candidate]
	switch {
	case err == nil:
		delete(l.silentPeers, peer.Candidate)
	case !failing && len(l.silentPeers) < 4*lease.MaxPeers:
		l.silentPeers[peer.Candidate] = clock.Now()
	case !failing:
		clear(l.silentPeers) // Most of them are long gone.
	case clock.Now().Sub(since) > l.plan.Election.Timing.Renew/3:
		l.silentPeers[peer.Candidate] = clock.Never
		l.plan.Log.Warn().Msgf("the standby %s at %s gives no promise, so it cannot be a peer: %v", peer.Identity, peer.Address, err)
	}
}
