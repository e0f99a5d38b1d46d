package election

import (
	"encoding/hex"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// This file decides when the holder asks each standby for a promise, and which standbys are worth
// having as peers. None of it is needed for safety.

// firstQuestionDelay keeps a new holder's questions out of the way of the job's start.
const firstQuestionDelay = 25 * time.Millisecond

// questionInterval allows several questions to be lost before a deadline passes.
func questionInterval(timing lease.Timing) time.Duration { return timing.Renew / 10 }

// answerTimeout is how long a peer may take to answer. A peer that is silent for that long
// while renewals work is dropped.
func answerTimeout(timing lease.Timing) time.Duration { return timing.Renew / 3 }

// questioning is the holder's schedule of questions for one standby.
type questioning struct {
	// hasOffer is set while the standby's Offer is on the Lease.
	hasOffer     bool
	offerFoundAt clock.Instant
	askAt        clock.Instant
	interval     time.Duration
	// refusal is why the last answer was not a promise, or nil.
	refusal error
}

// A RideOutStatus is the part of a Status that describes riding out an outage.
// It is zero without [lease.Timing.RideOut].
type RideOutStatus struct {
	// Active is set while the job runs past the short renew deadline.
	Active bool
	// Until is the long renew deadline, and Stated is the long duration that it comes from.
	Until  clock.Instant
	Stated time.Duration
	// Peers is the number of admitted peers.
	Peers int
	// PeerSerial grows whenever a peer begins to limit the deadlines. Pass it to
	// [Election.Enforced] once the guard has those deadlines.
	PeerSerial uint64
	// Weakest is the peer whose promise sets the deadlines, if any does.
	Weakest lease.Offer
	// Refusal is why that peer's last answer was not a promise.
	Refusal error
}

func (c *claim) readOffers(now clock.Instant, annotations lease.Annotations) {
	changed := c.offers.Refresh(lease.OffersAnnotation, annotations)
	if !changed {
		return
	}
	for _, p := range c.peers {
		p.hasOffer = false
	}
	for _, stored := range c.offers.Value.List {
		offer := stored.Known
		p := c.findPeer(offer.Candidate)
		if p == nil {
			p = newPeer(offer, now)
			c.peers = append(c.peers, p)
		}
		p.hasOffer = true
		p.Address = offer.Address
	}
}

func newPeer(offer lease.Offer, now clock.Instant) *peer {
	return &peer{
		Offer:       offer,
		questioning: questioning{offerFoundAt: now, askAt: now.Add(firstQuestionDelay), interval: firstQuestionDelay},
	}
}

func (e *Election) askIfDue(t *tracker, p *peer) {
	if e.now.Mono >= p.askAt {
		e.ask(t, p)
		p.scheduleQuestion(e.now.Mono, t.timing)
	}
	e.wakeBy(p.askAt)
}

func (e *Election) ask(t *tracker, p *peer) {
	var challenge [16]byte
	_, _ = e.challenges.Read(challenge[:]) // It cannot fail.
	e.requests = append(e.requests, Request{
		Op:      Ask,
		Index:   t.index,
		Timeout: answerTimeout(t.timing),
		Peer:    p.Offer,
		Question: Question{
			Lease:     t.name,
			Term:      t.claim.term.Nonce,
			Peer:      p.Candidate,
			Challenge: hex.EncodeToString(challenge[:]),
		},
		sentAt: e.now.Mono,
	})
}

// scheduleQuestion repeats the first questions quickly, because they may arrive before the
// standby has seen this term.
func (p *peer) scheduleQuestion(now clock.Instant, timing lease.Timing) {
	if p.promisedFrom == 0 {
		p.interval = min(2*p.interval, questionInterval(timing))
	} else {
		p.interval = questionInterval(timing)
	}
	p.askAt = now.Add(p.interval)
}

// worthAdmitting requires working renewals, because during an outage one more peer could
// only stop the job.
func (p *peer) worthAdmitting(t *tracker, now clock.Instant) bool {
	answers := p.promisedFrom != 0 && p.refusal == nil && now < p.promisedFrom.Add(answerTimeout(t.timing))
	renewalsWork := t.requestErr() == nil && now < t.claim.confirmed.Add(t.timing.Renew/2)
	return p.hasOffer && answers && renewalsWork
}

func (p *peer) worthKeeping(t *tracker) bool {
	return p.hasOffer && t.claim.confirmed <= p.promisedFrom.Add(answerTimeout(t.timing))
}

// removeDeadOffers makes room for other standbys. One that is still alive writes its offer again.
func (c *claim) removeDeadOffers(annotations lease.Annotations, timing lease.Timing) {
	for _, p := range c.peers {
		lastSignOfLife := max(p.offerFoundAt, p.promisedFrom)
		if p.state == applying && c.confirmed > lastSignOfLife.Add(timing.Lease) {
			lease.OffersAnnotation.Amend(annotations, func(offers *lease.Offers) { offers.Remove(p.Candidate) })
		}
	}
}

// removeUnansweredOffers is for the release of a term, which may have been too short for
// removeDeadOffers. It removes the standbys that have shown no sign of life since the acquisition.
func (c *claim) removeUnansweredOffers(annotations lease.Annotations) {
	if len(c.peers) == 0 {
		return
	}
	inherited := lease.OffersAnnotation.Read(c.first.Annotations)
	for _, p := range c.peers {
		_, isInherited := inherited.Find(p.Candidate)
		if isInherited && p.promisedFrom == 0 {
			lease.OffersAnnotation.Amend(annotations, func(offers *lease.Offers) { offers.Remove(p.Candidate) })
		}
	}
}

// describeRide fills in Status.RideOut. With several Leases, the earliest deadlines count.
func (e *Election) describeRide(weakest *peer) {
	ride := RideOutStatus{Until: clock.Never, Peers: e.countListedPeers(), PeerSerial: e.status.RideOut.PeerSerial}
	shortDeadline := clock.Never
	for _, t := range e.term {
		shortDeadline = min(shortDeadline, t.claim.confirmed.Add(t.timing.Renew))
		stated := t.claim.stated(t.timing)
		if until := t.claim.confirmed.Add(stated.Renew); until < ride.Until {
			ride.Until = until
			ride.Stated = stated.Lease
		}
	}
	e.wakeBy(shortDeadline)
	ride.Active = e.now.Mono >= shortDeadline
	if weakest != nil {
		ride.Weakest = weakest.Offer
		ride.Refusal = weakest.refusal
	}
	e.status.RideOut = ride
}

func (e *Election) countListedPeers() int {
	var candidates []string
	for _, t := range e.term {
		if t.seen.Peers.Nonce == t.claim.term.Nonce {
			candidates = append(candidates, t.seen.Peers.Admitted...)
		}
	}
	slices.Sort(candidates)
	return len(slices.Compact(candidates))
}
