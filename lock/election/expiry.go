package election

import (
	"math"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// An Observation is the latest Record that a candidate has seen, and when it saw
// things change, by its own clock. No time that is stored on a Lease ever frees it.
type Observation struct {
	// Known is false until the first read.
	Known bool
	// Record keeps its content when the Lease is deleted, so that it can be put back.
	Record lease.Record
	// Term is the Record's note; Current says that it describes the holder.
	Term    lease.TermNote
	Current bool
	// Tenure is how long after ChangedAt a job may still be running. It is 0 for a free Lease.
	Tenure time.Duration
	// ChangedAt is when the spec was first seen as it is now. That is after its writer sent it.
	ChangedAt clock.Instant

	// Erased is the last term that went from the Lease with no sign that its job had ended.
	Erased Erased
	// Peers is the Record's note, and Standing what that means for this candidate.
	Peers    lease.Peers
	Standing Standing
	// Slots is how many the Record declares.
	Slots int

	// The rest is for hooks and pacing.

	// Renewed is set if the spec was seen to change, not merely found.
	Renewed bool
	// HandedAt is when the Lease was first seen in its present hands, or in none.
	HandedAt clock.Instant
	// ConfirmedAt is when the last answered request was sent.
	ConfirmedAt clock.Instant
	// BackAt is when the server last answered after an outage.
	BackAt clock.Instant
	// Waited is set once the Lease has been seen held.
	Waited bool
}

// An Erased is a term whose Lease was deleted, replaced or restored. Its job may run until
// the given time whatever the Lease says now, unless that shows the same term again.
type Erased struct {
	Nonce string
	Until clock.Instant
}

// ExpiresAt is when the Lease may be taken, unless it changes.
func (o *Observation) ExpiresAt() clock.Instant {
	return max(min(o.ChangedAt.Add(o.Tenure), o.Standing.mayTakeAt(o.ChangedAt)), o.Erased.Until)
}

// ShortTenure is the time within which a live holder renews. It never frees a Lease.
func (o *Observation) ShortTenure() time.Duration {
	if o.Term.Short == 0 {
		return o.Tenure
	}
	return o.Term.Shorten(o.Tenure, o.Record.Spec)
}

// SilentFrom is when the holder will have gone a ShortTenure without a renewal, while this candidate had the server.
func (o *Observation) SilentFrom() clock.Instant {
	return max(o.ChangedAt, o.BackAt).Add(o.ShortTenure())
}

// erase starts the time again: someone may have renewed, or even acquired, just before.
func (o *Observation) erase(now clock.Instant, last lease.TermNote, fallback time.Duration) (tenure time.Duration) {
	tenure = max(o.Tenure, fallback)
	if now < o.Erased.Until && o.Erased.Nonce != last.Nonce {
		last.Nonce = "" // There are two terms to wait for, so neither can end the wait.
	}
	o.Erased = Erased{last.Nonce, max(o.Erased.Until, now.Add(tenure))}
	return tenure
}

// follows reports whether electors can have made next from old. They count each change
// of hands, and keep the last term's note until they have.
func follows(next, old lease.Spec, nextTerm, oldTerm lease.TermNote) bool {
	switch {
	case next == old:
		return true
	case next == lease.Spec{}, next.Transitions < old.Transitions && old.Transitions != math.MaxInt32:
		return false
	}
	// A holder that has lost its note goes on renewing.
	renewed := next.Holder != "" && next.Holder == old.Holder && next.Acquired == old.Acquired
	return next.Transitions != old.Transitions || renewed || nextTerm.Nonce == oldTerm.Nonce || !oldTerm.Open() || oldTerm.Transitions != old.Transitions
}

// Update makes r the latest Record. A holder that states no duration gets the fallback.
func (o *Observation) Update(now clock.Instant, r lease.Record, fallback time.Duration) {
	old, oldTerm := o.Record, o.Term
	if !r.Exists() && o.Known {
		if old.Exists() {
			o.Record.Version, o.Record.UID, o.ChangedAt, o.Tenure = 0, "", now, o.erase(now, oldTerm, fallback)
		}
		return
	}
	if r.Notes[lease.TermNoteName] != old.Notes[lease.TermNoteName] {
		o.Term = lease.ReadNote[lease.TermNote](r.Notes, lease.TermNoteName)
	}
	if r.Notes[lease.PeersNoteName] != old.Notes[lease.PeersNoteName] {
		o.Peers = lease.ReadNote[lease.Peers](r.Notes, lease.PeersNoteName)
	}
	o.Slots = r.SlotCount()
	overwritten := o.Current && !o.Term.Released && !oldTerm.Describes(r.Spec) && (o.Term.Nonce == oldTerm.Nonce || o.Term.Nonce == "")
	if overwritten && oldTerm.Short > 0 && now >= o.Erased.Until {
		// A holder that was written by hand may state a duration that is far shorter than the old one's job can last.
		o.Erased = Erased{oldTerm.Nonce, o.ChangedAt.Add(o.Tenure)}
	}
	if old.Exists() && !follows(r.Spec, old.Spec, o.Term, oldTerm) {
		o.erase(now, oldTerm, fallback)
	} else if o.Term.Nonce != "" && o.Term.Nonce == o.Erased.Nonce && (o.Term.Released || o.Term.Describes(r.Spec)) {
		o.Erased = Erased{} // Its holder has put it back.
	}
	// The holder's duration, or that of its term's note if someone has edited the spec.
	tenure := lease.Tenure(r, o.Term, fallback)
	switch {
	case !o.Known || !old.Exists() || r.Spec != old.Spec:
		o.ChangedAt, o.Renewed, o.Tenure = now, o.Known, tenure
	case o.Term.Released && o.Term.Nonce == oldTerm.Nonce && tenure == 0:
		o.Tenure = 0
	default:
		// Losing the note does not stop the job that it spoke of.
		o.Tenure = max(o.Tenure, tenure)
	}
	if !o.Known || r.Spec.Holder != old.Spec.Holder || r.Spec.Transitions != old.Spec.Transitions || r.Spec.Acquired != old.Spec.Acquired {
		o.HandedAt = now
	}
	o.Known, o.Record, o.Current = true, r, o.Term.Describes(r.Spec)
	o.Waited = o.Waited || now < o.ExpiresAt() || r.Spec.Holder != ""
}
