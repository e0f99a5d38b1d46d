package supervisor

import (
	"time"

	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A campaignListener is the lock.Listener of one attempt. It keeps the Lease records for the Result,
// publishes events, and passes everything on to a campaignLogger.
// Its methods run on the way to renewals, so they must not block.
type campaignListener struct {
	supervisor *Supervisor
	logger     *campaignLogger

	// acquired is the Lease as this candidate last acquired it, and lastSeen is its latest state.
	acquired, lastSeen lease.Record
	// announced has the last holder that was announced for each Lease.
	announced map[string]holderState
}

// A holderState is what must change for a holder to be announced again.
type holderState struct {
	identity string
	live     bool
	// holdEnds is set only for a hold.
	holdEnds time.Time
}

func newCampaignListener(s *Supervisor) *campaignListener {
	return &campaignListener{
		supervisor: s,
		logger:     newCampaignLogger(s),
		announced:  map[string]holderState{},
	}
}

// Saw handles a Lease that has changed.
func (l *campaignListener) Saw(v election.View, role election.Role) {
	if role == election.SlotOfWanted {
		// This candidate does not compete for that Lease, but may have to wait for its holder.
		l.reportHolder(v, role)
		return
	}
	l.lastSeen = v.Record
	if v.Mine() && v.Record.Spec.Acquired != l.acquired.Spec.Acquired {
		l.acquired = v.Record
	}

	event := l.leaseSeenEvent(v)
	l.logger.notReadyReason(event.NotReadyReason)
	l.supervisor.Publish(event)

	isOwnEarlierTerm := v.TermIsCurrent && v.Term.BelongsTo(l.supervisor.logged.unreleasedCandidate)
	if !isOwnEarlierTerm {
		l.reportHolder(v, role)
	}
	l.logger.pause(v)
	l.logger.queuePlace(event.QueuePlace)
}

func (l *campaignListener) hasAcquired() bool { return l.acquired.Name != "" }

func (l *campaignListener) leaseSeenEvent(v election.View) Event {
	features := &l.supervisor.plan.Features
	event := Event{Kind: LeaseSeen, Lease: v.Name, Record: v.Record, LiveUntil: v.LiveUntil()}
	if features.QueuePlace != nil && !l.hasAcquired() {
		event.QueuePlace = features.QueuePlace()
	}
	if features.NotReadyReason != nil {
		event.NotReadyReason = features.NotReadyReason(v)
	}
	return event
}

// reportHolder announces the Lease's holder if that has changed, or explains a wait without one.
func (l *campaignListener) reportHolder(v election.View, role election.Role) {
	l.logger.unreleasedTerm(v)
	if !l.hasAcquired() {
		l.logger.erasedTerm(v)
	}

	holdEnds, isHold := v.Record.HoldEnds()
	holder := holderState{
		identity: v.Record.Spec.Holder,
		live:     v.Now.Mono < v.LiveUntil(),
		holdEnds: holdEnds,
	}
	holdIsOver := v.Hold() == election.EndedHold || isHold && !v.Unavailable()
	if holder.identity == "" || holdIsOver || holder == l.announced[v.Name] {
		return
	}
	l.announced[v.Name] = holder

	if holder.live && role == election.Wanted {
		l.supervisor.Publish(Event{Kind: NewHolder, Lease: v.Name, Record: v.Record})
	}
	if !v.Mine() {
		l.logger.otherHolder(v, role, holder.live)
	}
}

// Renewed handles the answer to a renewal.
func (l *campaignListener) Renewed(took time.Duration, err error) {
	l.supervisor.Publish(Event{Kind: Renewal, Took: took, Err: err})
	l.logger.renewal(took, err)
}

// Failed handles a request that failed and will be retried.
func (l *campaignListener) Failed(err error) { l.logger.failures.failed(err) }

// Polling handles a watch that is unavailable.
func (l *campaignListener) Polling(err error) { l.logger.polling(err) }

// Silent handles a holder that has stopped renewing.
func (l *campaignListener) Silent(v election.View) { l.logger.silence(v) }

// SilenceChanged tells the observers whether the holder may be dead, and why that matters.
func (l *campaignListener) SilenceChanged(silence lock.Silence, v election.View) {
	event := Event{Kind: SilenceChanged, Silence: silence}
	switch silence {
	case lock.NoSilence:
	case lock.NoRenewalYet:
		event.NotReadyReason = "the Lease's holder has not been seen to renew yet"
	case lock.LongSilence:
		event.NotReadyReason = l.logger.describeLongSilence(v, "")
	}
	l.supervisor.Publish(event)
}

// Asked handles a standby's answer to a request for a promise.
func (l *campaignListener) Asked(peer lease.Offer, err error) { l.logger.peerAnswer(peer, err) }
