package supervisor

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/lease"
)

// repeatFailureAfter keeps a long outage from flooding the log.
const repeatFailureAfter = 10 * time.Second

// A listener turns what a campaign sees into log lines and events.
type listener struct {
	plan *Plan
	// seen holds, by Lease, the last holder that was announced.
	seen                     map[string]sighting
	lastFailure, erasedUntil clock.Instant
	renewalsFail, explained  bool
	place                    string
	// pause is the last that was logged.
	pause pause.Pause
	// acquired and last are the latest Lease as this candidate acquired it, and as it is now.
	acquired, last lease.Record
	// silentPeers has since when each has given no promise, or Never once that has been logged.
	silentPeers map[string]clock.Instant
}

type sighting struct {
	holder string
	live   bool
	// until is set for a hold.
	until time.Time
}

func newListener(plan *Plan) *listener {
	return &listener{plan: plan, seen: map[string]sighting{}, silentPeers: map[string]clock.Instant{}}
}

func (l *listener) Saw(v election.View) {
	if v.Neighbour && !v.Home {
		l.announceHolder(v, v.Now.Mono < v.LiveUntil())
		return
	}
	l.last = v.Record
	if v.Mine() && v.Record.Spec.Acquired != l.acquired.Spec.Acquired {
		l.acquired = v.Record
	}
	liveUntil, place := v.LiveUntil(), ""
	if l.plan.Place != nil && l.acquired.Name == "" {
		place = l.plan.Place()
	}
	l.plan.Observers.Publish(Event{Kind: LeaseSeen, Lease: v.Name, Record: v.Record, LiveUntil: liveUntil, Unready: l.unready(v), Place: place})
	if !v.Current || !v.Term.BelongsTo(l.plan.leftover) {
		l.announceHolder(v, v.Now.Mono < liveUntil)
	}
	if paused := pause.Of(v.Record); paused != l.pause && paused.InForce(v.Now.Wall) {
		l.pause = paused
		l.plan.Log.Info().Msgf("Lease %q is %s", v.Name, paused)
	}
	if place != l.place && place != "" {
		l.plan.Log.Info().Msg(place)
	}
	l.place = place
}

func (l *listener) announceHolder(v election.View, live bool) {
	spec := v.Record.Spec
	until, isHold := v.Record.HoldEnds()
	if spec.Holder == "" && v.Tenure > 0 && v.Held() && v.Record.Exists() && !v.Term.BelongsTo(v.Candidate) && !v.Renewed && !l.explained {
		l.explained = true
		l.explainNote(v)
	}
	if v.Now.Mono < v.Erased.Until && v.Erased.Until != l.erasedUntil && v.Record.Exists() && l.acquired.Name == "" {
		l.erasedUntil = v.Erased.Until
		l.plan.Log.Warn().Msgf("Lease %q was replaced, and its last holder's job may still run, so it is free only in %v; "+
			`to end a term, use "leaderexec step-down"`, v.Name, v.Erased.Until.Sub(v.Now.Mono).Round(time.Second))
	}
	now := sighting{spec.Holder, live, until}
	if now.holder == "" || now == l.seen[v.Name] || v.Hold() == election.EndedHold || isHold && !v.Held() {
		return
	}
	l.seen[v.Name] = now
	if live && !v.Neighbour {
		l.plan.Observers.Publish(Event{Kind: NewHolder, Lease: v.Name, Record: v.Record})
	}
	switch {
	case v.Mine():
		return
	case live:
		l.plan.Log.Info().Msgf("Lease %q is %s", v.Name, v.Record.Describe())
		l.warnOfSlowTakeover(v)
	case v.Current && v.Term.Short != 0:
		l.Silent(v)
	default:
		l.plan.Log.Info().Msgf("Lease %q looks abandoned by %s; it is free in %v unless renewed", v.Name, spec.Holder,
			max(v.ExpiresAt().Sub(v.Now.Mono), 0).Round(time.Second))
	}
	if stated := v.Timing.Stated().Lease; !v.Current && !isHold && spec.Duration() != stated && !l.plan.warned.duration {
		l.plan.warned.duration = true
		remedy := "give every candidate the same --lease-duration"
		if v.Timing.RideOut > 0 {
			remedy = "give it the duration that --ride-out makes this process state"
		}
		l.plan.Log.Warn().Msgf("the holder of Lease %q is not leaderexec and has a duration of %v, not %v; "+
			"some electors go by their own, so %s", v.Name, spec.Duration(), stated, remedy)
	}
}

// unready logs each change, since a rollout that stalls has no other explanation.
func (l *listener) unready(v election.View) string {
	if l.plan.Unready == nil {
		return ""
	}
	why := l.plan.Unready(v)
	if why != "" && why != l.plan.unready {
		l.plan.Log.Info().Msg(why)
	} else if why != l.plan.unready {
		l.plan.Log.Info().Msg("this revision no longer holds up a rollout")
	}
	l.plan.unready = why
	return why
}

// explainNote is for a wait that has no holder to show for it, and may be long.
func (l *listener) explainNote(v election.View) {
	l.plan.Log.Warn().Msgf("Lease %q has no holder, but its last term was not released and may still have a job, so it is free only in %v; "+
		`if none runs, remove the annotation %sterm (with --local, the note "term") and start again`, v.Name, v.Tenure, lease.NotePrefix)
}

func (l *listener) Renewed(took time.Duration, err error) {
	l.plan.Observers.Publish(Event{Kind: Renewal, Took: took, Err: err})
	if err == nil && l.renewalsFail {
		l.plan.Log.Info().Msg("renewals work again")
		l.lastFailure = 0
	}
	l.renewalsFail = err != nil
	l.plan.Log.Debug().Dur("took", took).Err(err).Msg("renewal")
}

func (l *listener) Failed(err error) {
	if now := clock.Now(); l.lastFailure == 0 || now.Sub(l.lastFailure) >= repeatFailureAfter {
		l.lastFailure = now
		l.plan.Log.Warn().Msgf("%v; trying again", err)
	}
}

func (l *listener) Polling(err error) {
	if !l.plan.warned.polling {
		l.plan.warned.polling = true
		l.plan.Log.Warn().Msgf("polling every %v, which makes handovers slower: %v", l.plan.Election.Timing.Retry, err)
	}
}
