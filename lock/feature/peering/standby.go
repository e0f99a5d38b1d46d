package peering

import (
	"fmt"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// maxIdentityLength keeps an offer short.
const maxIdentityLength = 80

// A Standby is the feature of a candidate that has --ride-out. It offers to be the holder's peer,
// warns if it cannot become one, and decides when to stop promising.
type Standby struct {
	election.Base
	// Contact returns the address and the public key for the offer. It is nil without --listen.
	Contact func() (address, key string)
	// FirstLease is the only Lease of a set for which an admission is logged.
	FirstLease string
	// SkipsShortRuns is for a scheduled job; see isShortRun.
	SkipsShortRuns bool
	// ListenIsOptional makes the lack of --listen no reason for a warning.
	ListenIsOptional bool
	// LogInfo logs an admission. It must not block.
	LogInfo func(string)
	// Warn logs why this standby cannot become a peer. It must not block.
	Warn func(string)

	// applications is keyed by the Lease's name.
	applications map[string]*application
	// lastWarning keeps a warning from being repeated, until this process has been a peer again.
	lastWarning obstacle
}

// An application tracks one candidate's offer to one term.
type application struct {
	nonce     string
	candidate string
	offers    lease.Cache[lease.Offers]
	// offeredAt is when the offer was first seen stored and waiting for admission, or clock.Never.
	offeredAt clock.Instant
	// admissionLogged is cleared by a warning that the standby is unreachable.
	admissionLogged bool
}

// An obstacle is a reason why a standby cannot become a peer.
type obstacle uint8

const (
	noObstacle obstacle = iota
	noListener
	noRoom
	unreachable
)

// Waiting implements [election.Feature].
func (s *Standby) Waiting(v election.View) election.Advice {
	holderRidesOut := v.Record.Exists() && v.TermIsCurrent && v.Term.Short != 0
	if !holderRidesOut || v.Mine() || s.isShortRun(v) {
		return election.Advice{}
	}
	if s.Contact == nil {
		if v.Now.Mono < v.LiveUntil() { // A dead holder would admit nobody, even with --listen.
			s.warnOnce(v, noListener,
				"it has no --listen; if it is to stay as a standby, add that, as in --listen :8080")
		}
		return election.Advice{}
	}
	app := s.updateApplication(v)
	if v.PeerStatus.Admitted {
		s.recordAdmission(v, app)
		return adviseTakeover(v, app.offers.Value)
	}
	return election.Advice{Amend: s.apply(v, app)}
}

// isShortRun reports whether the holder's run may still be a short one, which needs no peers. Becoming a
// peer takes three writes, more than the run itself, and a growing term states little at first.
func (s *Standby) isShortRun(v election.View) bool {
	spec := v.Record.Spec
	age := spec.Renewed.Time().Sub(spec.Acquired.Time())
	return s.SkipsShortRuns && v.Term.Grows && age < v.Timing.Retry/2
}

// updateApplication begins a new application whenever the term or the candidate's ID has changed.
func (s *Standby) updateApplication(v election.View) *application {
	if s.applications == nil {
		s.applications = map[string]*application{}
	}
	app := s.applications[v.Name]
	if app == nil || app.nonce != v.Term.Nonce || app.candidate != v.Candidate {
		app = &application{nonce: v.Term.Nonce, candidate: v.Candidate, offeredAt: clock.Never}
		s.applications[v.Name] = app
	}
	app.offers.Refresh(lease.OffersAnnotation, v.Record.Annotations)
	return app
}

func (s *Standby) recordAdmission(v election.View, app *application) {
	if !app.admissionLogged && v.Name == s.FirstLease {
		s.LogInfo(fmt.Sprintf("this standby is a peer of %s, and can take over %v after its last renewal",
			v.Record.Spec.Holder, v.Term.ShortDuration()))
	}
	app.admissionLogged = true
	app.offeredAt = clock.Never
	s.lastWarning = noObstacle
}

// apply returns the Amendment that writes this standby's offer, or nil if there is nothing to write.
func (s *Standby) apply(v election.View, app *application) lease.Amendment {
	offer := lease.Offer{Candidate: v.Candidate, Identity: lease.Clip(v.Identity, maxIdentityLength)}
	offer.Address, offer.Key = s.Contact()
	if !v.Unavailable() {
		return nil // The holder has expired, and a write could defeat the next acquisition.
	}
	offers := app.offers.Value
	stored, isListed := offers.Find(v.Candidate)
	if stored == offer {
		s.awaitAdmission(v, app, offer.Address)
		return nil
	}
	if !isListed && len(offers.List) == lease.MaxPeers {
		why := fmt.Sprintf("the Lease has room for %d peers, and those take over first", lease.MaxPeers)
		s.warnOnce(v, noRoom, why)
		return nil
	}
	return func(annotations lease.Annotations) { writeOffer(annotations, offer) }
}

// writeOffer adds or replaces a candidate's offer.
func writeOffer(annotations lease.Annotations, offer lease.Offer) {
	lease.OffersAnnotation.Amend(annotations, func(offers *lease.Offers) {
		offers.Remove(offer.Candidate)
		offers.List = append(offers.List, lease.Extensible[lease.Offer]{Known: offer})
	})
}

// awaitAdmission warns if the holder has had time to admit this standby, and has not done so.
// Only a later renewal shows that the holder has been running and has seen the offer.
func (s *Standby) awaitAdmission(v election.View, app *application, address string) {
	app.offeredAt = min(app.offeredAt, v.Now.Mono)
	expectedBy := max(app.offeredAt, v.RecoveredAt).Add(v.Term.ShortDuration() / 3)
	lastRenewal := v.ChangedAt
	if lastRenewal <= expectedBy {
		return
	}
	app.admissionLogged = false
	questionsArrive := v.PeerStatus.PromisedAt > app.offeredAt
	if questionsArrive {
		s.warnOnce(v, unreachable, "its replies do not reach the holder in time; check the network between them")
		return
	}
	s.warnOnce(v, unreachable, "the holder cannot reach it at "+address+
		"; allow that traffic, as in a NetworkPolicy, or give another address with --advertise")
}

func (s *Standby) warnOnce(v election.View, kind obstacle, why string) {
	if s.lastWarning == kind {
		return
	}
	s.lastWarning = kind
	log := s.Warn
	if kind == noListener && s.ListenIsOptional {
		log = s.LogInfo
	}
	log(fmt.Sprintf("this standby cannot become a peer, so it would wait %s for a lost holder of Lease %q: %s",
		describeWait(v), v.Name, why))
}

// describeWait says how long a standby that is no peer waits for a lost holder.
func describeWait(v election.View) string {
	if v.Term.Grows && v.Record.Longest() > v.Tenure {
		return fmt.Sprintf("%v, and up to %v as the job runs longer,", v.Tenure, v.Record.Longest())
	}
	return v.Tenure.String()
}
