package election

import (
	"slices"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A holder that rides out outages states a long duration, and lets its peers take over after the short one.
// So its job may outlast the short deadlines only by the promise of every standby that may think itself a peer.

// A peer is a standby as the holder knows it.
type peer struct {
	lease.Offer
	state peerState
	// promisedFrom is when the last question that it answered with a promise was sent.
	promisedFrom clock.Instant
	// listedAt is when the last write that lists it was sent.
	listedAt clock.Instant
	// countedAs is what Ride.Counted was when it began to count.
	countedAs uint64

	asking
}

type peerState uint8

// It counts for the deadlines in every state but the first.
const (
	// applying: no version that can still be stored lists it.
	applying peerState = iota
	// awaitingGuard: the guard may still have deadlines that leave it out.
	awaitingGuard
	// admitted: every write lists it.
	admitted
	// dropped: no further write lists it, but the last one that did may still be the stored one.
	dropped
)

// deadlines are the long ones, unless a peer's promise runs out sooner. That peer is returned too.
func (c *claim) deadlines(timing lease.Timing) (stopAt, killAt clock.Instant, weakest *peer) {
	long := timing.Stated()
	stopAt, killAt = c.confirmed.Add(long.Renew), c.confirmed.Add(long.Kill())
	for _, p := range c.peers {
		if p.state == applying {
			continue
		}
		from := max(c.confirmed, p.promisedFrom)
		if from.Add(timing.Renew) < stopAt {
			stopAt, weakest = from.Add(timing.Renew), p
		}
		killAt = min(killAt, from.Add(timing.Kill()))
	}
	return stopAt, killAt, weakest
}

// tendPeers moves each peer on, as far as that is safe. It must come before setDeadlines.
func (e *Election) tendPeers(t *tracker) {
	c := t.claim
	c.readOffers(e.now.Mono, t.seen.Record.Notes)
	for _, p := range c.peers {
		if (p.state == awaitingGuard || p.state == admitted) && !p.worthKeeping(c, t.timing) {
			p.state = dropped
		}
		switch {
		case p.state == dropped && c.confirmed > p.listedAt:
			p.state = applying
		case p.state == applying && e.worthAdmitting(t, p):
			e.status.Ride.Counted++
			p.state, p.countedAs = awaitingGuard, e.status.Ride.Counted
		case p.state == awaitingGuard && e.enforced >= p.countedAs:
			p.state = admitted
		}
	}
	c.peers = slices.DeleteFunc(c.peers, func(p *peer) bool { return p.state == applying && !p.offered })
	for _, p := range c.peers {
		e.ask(t, p)
	}
}

// Enforced says that the guard has the deadlines of a Status with this Ride.Counted.
func (e *Election) Enforced(counted uint64) { e.enforced = max(e.enforced, counted) }

// Promised reports the result of an Ask. The driver has checked that answer was signed with the Offer's key.
func (e *Election) Promised(now lease.Now, req Request, answer Question, err error) {
	e.expire(now)
	c := e.leases[req.Index].claim
	if c == nil || c.term.Nonce != req.Question.Term {
		return
	}
	if err == nil && answer != req.Question {
		err = ErrForged
	}
	for _, p := range c.peers {
		if p.Candidate != req.Question.Peer {
			continue
		}
		if p.refusal = err; err == nil {
			p.promisedFrom = max(p.promisedFrom, req.sentAt)
		}
	}
}

func (c *claim) admitted() (candidates []string) {
	for _, p := range c.peers {
		if p.state == admitted {
			candidates = append(candidates, p.Candidate)
		}
	}
	return candidates
}

// listPeers goes into every renewal, even if it lists nobody, so that a standby can tell an older list from a newer.
func (c *claim) listPeers(now clock.Instant, r lease.Record) {
	for _, p := range c.peers {
		if p.state == admitted {
			p.listedAt = now
		}
	}
	c.lists++
	lease.WriteNote(r.Notes, lease.PeersNoteName, lease.Peers{
		Format: lease.NoteFormat, Nonce: c.term.Nonce, Renewed: r.Spec.Renewed, Number: c.lists, Admitted: c.admitted(),
	})
}
