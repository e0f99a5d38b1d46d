package election

import (
	"math"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// An Observation is the latest Record that a candidate has seen, with the times at which it saw
// things change. Those times are by the candidate's own clock: no time that is stored on a Lease
// ever frees it.
type Observation struct {
	// Known is false until the first read.
	Known bool
	// Record keeps its content when the Lease is deleted, so that the holder can put it back.
	Record lease.Record
	// Term is the last leaderexec term on the Record.
	Term lease.TermInfo
	// TermIsCurrent is set if Term is the current holder's. It is not if the Lease is free,
	// is a hold, or is held by another kind of elector.
	TermIsCurrent bool
	// ChangedAt is when the spec was first seen as it is now, which is after its writer sent it.
	ChangedAt clock.Instant
	// Tenure is how long after ChangedAt a job may still be running. It is 0 for a free Lease.
	Tenure time.Duration
	// Erased is the last term that vanished from the Lease with no sign that its job had ended.
	Erased Erased
	// Peers is the holder's list of peers, and PeerStatus says what it means for this candidate.
	Peers      lease.Peers
	PeerStatus PeerStatus
	// Slots is the number of slots that the Record declares.
	Slots int
	// ConfirmedAt is when the last answered request was sent. The Record is at least that recent,
	// which confirmExcluders relies on.
	ConfirmedAt clock.Instant

	// The remaining fields only affect delays and messages.

	// SeenToChange is set if the spec was seen to change, as opposed to being found as it is.
	SeenToChange bool
	// HolderChangedAt is when the current holder, or the lack of one, was first seen.
	HolderChangedAt clock.Instant
	// RecoveredAt is when the server first answered after its last outage, or 0.
	RecoveredAt clock.Instant
	// WasHeld is set once the Lease has been seen held.
	WasHeld bool
}

// Erased describes a term whose Lease was deleted, replaced or restored. Its job may run until
// the given time whatever the Lease now says, unless the Lease shows the same term again.
type Erased struct {
	Nonce string
	Until clock.Instant
	// Host is where the job may be running, for messages. It is empty if that is unknown.
	Host string
}

// ExpiresAt returns when this candidate may acquire the Lease, unless it changes first.
// This is the only wait that safety needs.
func (o *Observation) ExpiresAt() clock.Instant {
	forAnyone := o.ChangedAt.Add(o.Tenure)
	forPeer := o.PeerStatus.takeoverAt(o.ChangedAt)
	return max(min(forAnyone, forPeer), o.Erased.Until)
}

// ShortTenure returns the time within which a live holder renews. It is less than Tenure
// if the holder rides out outages, so it must never be used to free a Lease.
func (o *Observation) ShortTenure() time.Duration {
	if o.Term.Short == 0 {
		return o.Tenure
	}
	return o.Term.Shorten(o.Tenure, o.Record.Spec)
}

// SilentFrom returns when the holder will have gone a ShortTenure without renewing,
// counting only time in which this candidate could reach the server.
func (o *Observation) SilentFrom() clock.Instant {
	return max(o.ChangedAt, o.RecoveredAt).Add(o.ShortTenure())
}

// Update makes r the latest Record. The fallback is this candidate's own duration, which it
// assumes for a holder that states none, and for any term that it may have missed.
func (o *Observation) Update(now clock.Instant, r lease.Record, fallback time.Duration) {
	if !r.Exists() && o.Known {
		o.leaseDeleted(now, fallback)
		return
	}
	oldTerm := o.Term
	o.parseAnnotations(r)
	o.detectErasedTerm(now, r, oldTerm, fallback)
	o.updateTenure(now, r, oldTerm, fallback)
	if !o.Known || !sameHolder(r.Spec, o.Record.Spec) {
		o.HolderChangedAt = now
	}
	o.Known = true
	o.Record = r
	o.TermIsCurrent = o.Term.Describes(r.Spec)
	if now < o.ExpiresAt() || r.Spec.Holder != "" {
		o.WasHeld = true
	}
}

func sameHolder(a, b lease.Spec) bool {
	return a.Holder == b.Holder && a.Transitions == b.Transitions && a.Acquired == b.Acquired
}

func (o *Observation) leaseDeleted(now clock.Instant, fallback time.Duration) {
	if !o.Record.Exists() {
		return
	}
	o.Tenure = o.erase(now, o.Term, fallback)
	o.ChangedAt = now
	o.Record.Version = 0
	o.Record.UID = ""
}

func (o *Observation) parseAnnotations(r lease.Record) {
	old := o.Record.Annotations
	if lease.TermAnnotation.Text(r.Annotations) != lease.TermAnnotation.Text(old) {
		o.Term = lease.TermAnnotation.Read(r.Annotations)
	}
	if lease.PeersAnnotation.Text(r.Annotations) != lease.PeersAnnotation.Text(old) {
		o.Peers = lease.PeersAnnotation.Read(r.Annotations)
	}
	o.Slots = r.SlotCount()
}

// detectErasedTerm notices when r hides a term whose job may still be running.
// o.Term is already r's, and the other fields still describe the previous Record.
func (o *Observation) detectErasedTerm(
	now clock.Instant, r lease.Record, oldTerm lease.TermInfo, fallback time.Duration,
) {
	noNewTerm := o.Term.Nonce == oldTerm.Nonce || o.Term.Nonce == ""
	overwritten := o.TermIsCurrent && noNewTerm && !o.Term.Released && !oldTerm.Describes(r.Spec)
	if overwritten && oldTerm.Short > 0 && now >= o.Erased.Until {
		// A holder that was written by hand may state a much shorter duration than the one
		// for which the old holder can ride out an outage.
		o.Erased = Erased{Nonce: oldTerm.Nonce, Until: o.ChangedAt.Add(o.Tenure), Host: oldTerm.Host}
	}
	if o.Record.Exists() && !canFollow(r.Spec, o.Record.Spec, o.Term, oldTerm) {
		o.erase(now, oldTerm, fallback)
		return
	}
	isErasedTerm := o.Term.Nonce != "" && o.Term.Nonce == o.Erased.Nonce
	if isErasedTerm && (o.Term.Released || o.Term.Describes(r.Spec)) {
		o.Erased = Erased{} // Its holder has put the Lease back.
	}
}

// erase restarts the wait, because someone may have renewed or even acquired the Lease
// just before it was deleted or replaced.
func (o *Observation) erase(now clock.Instant, term lease.TermInfo, fallback time.Duration) (tenure time.Duration) {
	nonce := term.Nonce
	tenure = max(o.Tenure, fallback, o.Record.Longest())
	if now < o.Erased.Until && o.Erased.Nonce != nonce {
		nonce = "" // There are two terms to wait for, so the return of one cannot end the wait.
	}
	o.Erased = Erased{Nonce: nonce, Until: max(o.Erased.Until, now.Add(tenure)), Host: term.Host}
	return tenure
}

// canFollow reports whether electors could have turned the old spec into the next one.
// They count every change of holder in Transitions, and keep the term's annotation until then.
func canFollow(next, old lease.Spec, nextTerm, oldTerm lease.TermInfo) bool {
	if next == old {
		return true
	}
	countWentBack := next.Transitions < old.Transitions && old.Transitions != math.MaxInt32
	if countWentBack || next == (lease.Spec{}) {
		return false
	}
	if next.Transitions != old.Transitions {
		return true
	}
	// A holder that has lost its annotation continues to renew.
	renewed := next.Holder != "" && sameHolder(next, old)
	oldTermWasRunning := oldTerm.Open() && oldTerm.Transitions == old.Transitions
	return renewed || !oldTermWasRunning || nextTerm.Nonce == oldTerm.Nonce
}

func (o *Observation) updateTenure(now clock.Instant, r lease.Record, oldTerm lease.TermInfo, fallback time.Duration) {
	tenure := lease.Tenure(r, o.Term, fallback)
	specChanged := !o.Known || !o.Record.Exists() || r.Spec != o.Record.Spec
	switch {
	case specChanged:
		o.ChangedAt = now
		o.SeenToChange = o.Known
		o.Tenure = max(tenure, o.leastTenure(r, oldTerm))
	case o.Term.Released && o.Term.Nonce == oldTerm.Nonce && tenure == 0:
		o.Tenure = 0
	default:
		// Removing the term's annotation does not stop its job, so it never shortens the wait.
		o.Tenure = max(o.Tenure, tenure)
	}
}
