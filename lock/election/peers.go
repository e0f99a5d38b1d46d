package election

import (
	"slices"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// This is the holder's side of riding out an outage. The holder states a long duration, but lets
// its peers take over after the short one. So its job may outlast the short deadlines only while
// every standby that may believe itself a peer keeps promising to wait.

// A peer is a standby as the holder knows it.
type peer struct {
	lease.Offer
	state peerState
	// promisedFrom is when the last question that it answered with a promise was sent.
	promisedFrom clock.Instant
	// listedAt is when the last write that lists it was sent.
	listedAt clock.Instant
	// serial is the value of RideOut.PeerSerial from which the deadlines take this peer into account.
	serial uint64

	questioning
}

type peerState uint8

// A peer limits the holder's deadlines in every state except applying.
const (
	// applying: no version that is stored, or still can be, lists it.
	applying peerState = iota
	// awaitingGuard: it is not listed yet, because the guard may have deadlines that ignore it.
	awaitingGuard
	// admitted: every write lists it.
	admitted
	// dropped: no further write lists it, but the stored version still may.
	dropped
)

// deadlines say when to stop the job, and when it must be dead.
type deadlines struct {
	stopAt clock.Instant
	killAt clock.Instant
	// limitedBy is the peer whose promise sets stopAt, if any does.
	limitedBy *peer
}

// deadlines returns the stated deadlines, unless a peer's promise runs out sooner.
func (c *claim) deadlines(timing lease.Timing) deadlines {
	stated := c.stated(timing)
	d := deadlines{stopAt: c.confirmed.Add(stated.Renew), killAt: c.confirmed.Add(stated.Kill())}
	for _, p := range c.peers {
		if p.state == applying {
			continue
		}
		from := max(c.confirmed, p.promisedFrom)
		if from.Add(timing.Renew) < d.stopAt {
			d.stopAt = from.Add(timing.Renew)
			d.limitedBy = p
		}
		d.killAt = min(d.killAt, from.Add(timing.Kill()))
	}
	return d
}

// updatePeers admits, drops and questions the peers. It must run before setDeadlines.
func (e *Election) updatePeers(t *tracker) {
	c := t.claim
	c.readOffers(e.now.Mono, t.seen.Record.Annotations)
	for _, p := range c.peers {
		e.advancePeer(t, p)
	}
	c.peers = slices.DeleteFunc(c.peers, func(p *peer) bool { return p.state == applying && !p.hasOffer })
	for _, p := range c.peers {
		e.askIfDue(t, p)
	}
}

// advancePeer moves a peer to its next state as soon as that is safe.
func (e *Election) advancePeer(t *tracker, p *peer) {
	isWanted := p.state == awaitingGuard || p.state == admitted
	if isWanted && !p.worthKeeping(t) {
		p.state = dropped
	}
	switch {
	case p.state == dropped && t.claim.confirmed > p.listedAt:
		p.state = applying
	case p.state == applying && p.worthAdmitting(t, e.now.Mono):
		e.status.RideOut.PeerSerial++
		p.serial = e.status.RideOut.PeerSerial
		p.state = awaitingGuard
	case p.state == awaitingGuard && e.enforced >= p.serial:
		p.state = admitted
	}
}

// Enforced reports that the guard has received the deadlines of a Status with this RideOut.PeerSerial.
func (e *Election) Enforced(counted uint64) { e.enforced = max(e.enforced, counted) }

// Promised reports the result of an Ask request. The driver must have verified that the answer
// was signed with the Offer's key.
func (e *Election) Promised(now lease.Now, req Request, answer Question, err error) {
	e.checkDeadline(now)
	c := e.leases[req.Index].claim
	if c == nil || c.term.Nonce != req.Question.Term {
		return
	}
	p := c.findPeer(req.Question.Peer)
	if p == nil {
		return
	}
	if err == nil && answer != req.Question {
		err = ErrForged
	}
	p.refusal = err
	if err == nil {
		p.promisedFrom = max(p.promisedFrom, req.sentAt)
	}
}

func (c *claim) findPeer(candidate string) *peer {
	for _, p := range c.peers {
		if p.Candidate == candidate {
			return p
		}
	}
	return nil
}

func (c *claim) admittedPeers() (candidates []string) {
	for _, p := range c.peers {
		if p.state == admitted {
			candidates = append(candidates, p.Candidate)
		}
	}
	return candidates
}

// listPeers adds the list of peers to a renewal. Every renewal has one, even an empty one,
// so that a standby can recognize an old list that a restore has brought back.
func (c *claim) listPeers(now clock.Instant, r lease.Record) {
	for _, p := range c.peers {
		if p.state == admitted {
			p.listedAt = now
		}
	}
	c.listsWritten++
	lease.PeersAnnotation.Write(r.Annotations, lease.Peers{
		Nonce:    c.term.Nonce,
		Renewed:  r.Spec.Renewed,
		Number:   c.listsWritten,
		Admitted: c.admittedPeers(),
	})
}
