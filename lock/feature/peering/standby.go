// Package peering makes a standby a peer of a holder that rides out outages, and carries the promises between them.
// What makes that safe is in package election.
package peering

import (
	"fmt"
	"strings"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// identityLength keeps an offer short.
const identityLength = 80

// A Standby offers to be a peer, says why if that comes to nothing, and decides when to promise no more.
type Standby struct {
	election.Base
	// Contact gives the address and the key for the offer. It is nil without --listen.
	Contact func() (address, key string)
	// FirstLease is the one Lease of a set about which admission is logged.
	FirstLease string
	// Inform and Complain must not block.
	Inform, Complain func(string)

	leases map[string]*progress
	// complaint is the kind of the last one. It is made once, until this process has been a peer again.
	complaint obstacle
}

// progress is how far the offer on one Lease has come.
type progress struct {
	// offers is what text says.
	text   string
	offers lease.Offers
	// since is when this candidate began to wait for the term with this nonce to admit it.
	nonce, candidate string
	since            clock.Instant
	admitted         bool
}

type obstacle uint8

const (
	_ obstacle = iota
	noListener
	noRoom
	unreachable
)

func (s *Standby) progressOn(v election.View) *progress {
	if s.leases == nil {
		s.leases = map[string]*progress{}
	}
	p := s.leases[v.Name]
	if p == nil || p.nonce != v.Term.Nonce || p.candidate != v.Candidate {
		p = &progress{nonce: v.Term.Nonce, candidate: v.Candidate, since: clock.Never}
		s.leases[v.Name] = p
	}
	if text := v.Record.Notes[lease.OffersNoteName]; text != p.text {
		p.text, p.offers = text, lease.ReadOffers(v.Record.Notes)
	}
	return p
}

// Waiting implements [election.Feature].
func (s *Standby) Waiting(v election.View) election.Advice {
	if !v.Record.Exists() || !v.Current || v.Term.Short == 0 || v.Mine() {
		return election.Advice{}
	}
	if s.Contact == nil {
		if v.Now.Mono < v.LiveUntil() { // A holder that is gone could admit nobody.
			s.complain(v, noListener, "it has no --listen; if it is to stay as a standby, add that, as in --listen :8080")
		}
		return election.Advice{}
	}
	p := s.progressOn(v)
	if v.PeerStatus.Admitted {
		if !p.admitted && v.Name == s.FirstLease {
			s.Inform(fmt.Sprintf("this standby is a peer of %s, and can take over %v after it falls silent", v.Record.Spec.Holder, v.Term.ShortDuration()))
		}
		p.admitted, p.since, s.complaint = true, clock.Never, 0
		return takeOver(v, p.offers)
	}
	return election.Advice{Amend: s.offer(v, p)}
}

// offer returns nil if the Lease has it already.
func (s *Standby) offer(v election.View, p *progress) lease.Amendment {
	wanted := lease.Offer{Candidate: v.Candidate, Identity: lease.Clip(v.Identity, identityLength)}
	wanted.Address, wanted.Key = s.Contact()
	stored, found := p.offers.Find(v.Candidate)
	switch {
	case !v.Held():
	case stored == wanted:
		// The renewals show that the holder has been running, and has had the offer before it.
		p.since = min(p.since, v.Now.Mono)
		if v.ChangedAt > max(p.since, v.RecoveredAt).Add(v.Term.ShortDuration()/3) {
			p.admitted = false
			s.complain(v, unreachable, unreached(v, p.since, wanted.Address))
		}
	case !found && len(p.offers.List) == lease.MaxPeers:
		s.complain(v, noRoom, fmt.Sprintf("the Lease has room for %d peers, and those take over first", lease.MaxPeers))
	default:
		return func(notes lease.Notes) {
			lease.OffersAnnotation.Amend(notes, func(offers *lease.Offers) {
				offers.Remove(v.Candidate)
				offers.List = append(offers.List, lease.Extensible[lease.Offer]{Known: wanted})
			})
		}
	}
	return nil
}

func unreached(v election.View, since clock.Instant, address string) string {
	if v.PeerStatus.PromisedAt > since {
		return "its answers do not reach the holder in time; check the network between them"
	}
	return fmt.Sprintf("the holder cannot reach it at %s; allow that traffic, as in a NetworkPolicy, or give another address with --advertise", address)
}

func (s *Standby) complain(v election.View, kind obstacle, why string) {
	if s.complaint != kind {
		s.complaint = kind
		s.Complain(fmt.Sprintf("this standby cannot become a peer, so it would wait %v for a lost holder of Lease %q: %s", v.Tenure, v.Name, why))
	}
}

// takeOver ends the promises to a holder that lives, and has been without the server for a whole duration in which this peer had it.
// Only a write proves that: a server may answer reads while nobody can renew.
func takeOver(v election.View, offers lease.Offers) election.Advice {
	silentFrom := v.SilentFrom()
	switch {
	case v.Now.Mono < silentFrom:
		return election.Advice{AskAgain: silentFrom}
	case offers.Unrenewed == v.Record.Spec.Renewed:
		return election.Advice{} // The Election now refuses further promises.
	case !v.Held() || v.PeerStatus.PromisedAt.Add(v.ShortTenure()/2) < silentFrom:
		return election.Advice{} // Nobody asks, so the Lease expires as it is.
	}
	return election.Advice{Amend: func(notes lease.Notes) {
		lease.OffersAnnotation.Amend(notes, func(offers *lease.Offers) { offers.Unrenewed = v.Record.Spec.Renewed })
	}}
}

// Recorder takes back the offer of a candidate that acquires or leaves. Every candidate has it, and so has a guard.
type Recorder struct{ election.Base }

// Acquiring implements [election.Feature].
func (r Recorder) Acquiring(v election.View, _ *lease.TermNote, notes lease.Notes) {
	r.Leaving(v).Apply(notes)
}

// Leaving implements [election.Feature].
func (Recorder) Leaving(v election.View) lease.Amendment {
	if !strings.Contains(v.Record.Notes[lease.OffersNoteName], v.Candidate) {
		return nil
	} else if _, found := lease.ReadOffers(v.Record.Notes).Find(v.Candidate); !found {
		return nil
	}
	return func(notes lease.Notes) {
		lease.OffersAnnotation.Amend(notes, func(offers *lease.Offers) { offers.Remove(v.Candidate) })
	}
}
