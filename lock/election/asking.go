package election

import (
	"encoding/hex"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// Which standbys a holder asks, admits and drops, and when. None of this can make two jobs overlap.

// firstAsk keeps a new holder's questions out of the way of the job's start. The pause doubles from there.
const firstAsk = 25 * time.Millisecond

// askEvery leaves room for several questions to be lost before a deadline.
func askEvery(timing lease.Timing) time.Duration { return timing.Renew / 10 }

// askPatience is how long a peer may take to answer, and may be silent while renewals work.
func askPatience(timing lease.Timing) time.Duration { return timing.Renew / 3 }

type asking struct {
	// offered is set while the Lease has its Offer.
	offered        bool
	foundAt, askAt clock.Instant
	pause          time.Duration
	// refusal is why the last answer was no promise, or nil.
	refusal error
}

// A Ride is the part of a Status that is about outages. It is zero without [lease.Timing.RideOut].
type Ride struct {
	// Active is set while the job runs past the usual deadline.
	Active bool
	// Until is the long stop deadline.
	Until clock.Instant
	Peers int
	// Counted grows whenever a peer begins to count. Pass it to Enforced.
	Counted uint64
	// Weakest is the peer whose promise sets the deadlines, if any. Refusal is why it last gave none.
	Weakest lease.Offer
	Refusal error
}

func (c *claim) readOffers(now clock.Instant, notes lease.Notes) {
	if notes[lease.OffersNoteName] == c.offers {
		return
	}
	c.offers = notes[lease.OffersNoteName]
	for _, p := range c.peers {
		p.offered = false
	}
	for _, stored := range lease.ReadOffers(notes).List {
		offer := stored.Known
		i := slices.IndexFunc(c.peers, func(p *peer) bool { return p.Candidate == offer.Candidate })
		if i < 0 {
			c.peers = append(c.peers, &peer{Offer: offer, asking: asking{offered: true, foundAt: now, askAt: now.Add(firstAsk), pause: firstAsk}})
		} else {
			c.peers[i].offered, c.peers[i].Address = true, offer.Address
		}
	}
}

func (e *Election) ask(t *tracker, p *peer) {
	if !e.due(p.askAt) {
		return
	}
	var challenge [16]byte
	_, _ = e.challenges.Read(challenge[:]) // It cannot fail.
	e.requests = append(e.requests, Request{
		Op: Ask, Index: t.index, Timeout: askPatience(t.timing), sentAt: e.now.Mono, Peer: p.Offer,
		Question: Question{Lease: t.name, Term: t.claim.term.Nonce, Peer: p.Candidate, Challenge: hex.EncodeToString(challenge[:])},
	})
	// The first may come before the standby has seen this term.
	if p.pause = min(2*p.pause, askEvery(t.timing)); p.promisedFrom != 0 {
		p.pause = askEvery(t.timing)
	}
	p.askAt = e.now.Mono.Add(p.pause)
	e.due(p.askAt)
}

// worthAdmitting waits for working renewals: during an outage, one more peer could only stop the job.
func (e *Election) worthAdmitting(t *tracker, p *peer) bool {
	answers := p.promisedFrom != 0 && p.refusal == nil && e.now.Mono < p.promisedFrom.Add(askPatience(t.timing))
	return p.offered && answers && t.trouble() == nil && e.now.Mono < t.claim.confirmed.Add(t.timing.Renew/2)
}

func (p *peer) worthKeeping(c *claim, timing lease.Timing) bool {
	return p.offered && c.confirmed <= p.promisedFrom.Add(askPatience(timing))
}

// pruneOffers makes room where a standby has died. One that lives makes its offer again.
func (c *claim) pruneOffers(notes lease.Notes, timing lease.Timing) {
	for _, p := range c.peers {
		if p.state == applying && c.confirmed > max(p.foundAt, p.promisedFrom).Add(timing.Lease) {
			lease.OffersAnnotation.Amend(notes, func(offers *lease.Offers) { offers.Remove(p.Candidate) })
		}
	}
}

// describeRide takes the oldest of the Leases' last acknowledged writes.
func (e *Election) describeRide(confirmed clock.Instant, weakest *peer) {
	timing, ride := e.config.Timing, &e.status.Ride
	var peers []string
	for _, t := range e.leases {
		if e.inTerm(t) && t.seen.Peers.Nonce == t.claim.term.Nonce {
			peers = append(peers, t.seen.Peers.Admitted...)
		}
	}
	slices.Sort(peers)
	*ride = Ride{
		Active: e.due(confirmed.Add(timing.Renew)), Until: confirmed.Add(timing.Stated().Renew), Peers: len(slices.Compact(peers)), Counted: ride.Counted,
	}
	if weakest != nil {
		ride.Weakest, ride.Refusal = weakest.Offer, weakest.refusal
	}
}
