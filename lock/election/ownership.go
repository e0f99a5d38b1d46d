package election

import (
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A claim is one acquisition of one Lease, from the first write until the release.
type claim struct {
	state claimState
	// first is the acquiring write, and previous is the Record that it replaces.
	previous lease.Record
	first    lease.Record
	// term is the term's annotation, with the duration of the latest write that was sent.
	term lease.TermInfo
	// sent has the last write that is known to be stored, and all later ones.
	sent []sentWrite
	// earliest and latest bound the renewal times of all writes, including those dropped from sent.
	earliest lease.Stamp
	latest   lease.Stamp
	// confirmed is when the last write that is known to be stored was sent.
	// All of the holder's deadlines count from it.
	confirmed clock.Instant
	// acquiredAt is when the acquiring write was seen to be stored. Its version is the fencing token.
	acquiredAt clock.Instant
	token      uint64
	// hasLapsed is set if the renew deadline has passed before a term began.
	hasLapsed bool
	rollback  rollbackState

	// peers has each standby that offers to be a peer, or that still limits the deadlines.
	peers  []*peer
	offers lease.Cache[lease.Offers]
	// listsWritten counts the writes that have listed the peers.
	listsWritten uint64

	// releasing is set once the Lease is no longer wanted. The release is tried until releaseDeadline.
	releasing       bool
	releaseDeadline clock.Instant
}

type claimState uint8

const (
	// unconfirmed: the acquiring write has been sent, and may or may not be stored.
	unconfirmed claimState = iota
	// refused: the only acquiring write got an error that almost always means that it was not stored.
	refused
	// held: the stored spec is one that we sent. A job may run only in this state.
	held
	// disturbed: someone has blanked the holder, or restored an old write of ours.
	// We may still renew and release the Lease.
	disturbed
	// guarded: our guard has renewed the Lease, for a job that it could not kill.
	// We may still renew and release it.
	guarded
	// taken: the Lease is someone else's, and we must not write to it.
	taken
)

// wasAcquired reports whether the acquiring write has been seen stored.
func (c *claim) wasAcquired() bool { return c.state >= held }

type sentWrite struct {
	spec lease.Spec
	at   clock.Instant
}

// nextWrite returns a Record with our spec and our term, based on the version last seen.
func (c *claim) nextWrite(seen *Observation) lease.Record {
	if !c.wasAcquired() {
		r := lease.Editable(c.first)
		r.Version = seen.Record.Version
		r.UID = seen.Record.UID
		return r
	}
	r := lease.Editable(seen.Record)
	r.Spec = c.sent[0].spec
	if seen.Term.Nonce != c.term.Nonce {
		lease.TermAnnotation.Write(r.Annotations, c.term)
	}
	return r
}

// stamp gives r a renewal time that identifies it among this claim's writes, and remembers
// when it was sent.
func (c *claim) stamp(now lease.Now, r *lease.Record, timing lease.Timing) {
	// While riding out an outage, any write may turn out to have been stored, so none is forgotten.
	keepsAllWrites := timing.RideOut > 0 && c.wasAcquired()
	if keepsAllWrites && c.unconfirmedFor(now.Mono) > timing.Lease {
		// Repeating the last write keeps the list short. If it is stored, it counts from its
		// first sending, and a fresh renewal follows.
		r.Spec = c.sent[len(c.sent)-1].spec
		return
	}
	renewed := c.uniqueRenewalTime(now.Wall)
	r.Spec.Renewed = renewed
	if len(c.sent) == 0 {
		c.earliest = renewed
	}
	c.earliest = min(c.earliest, renewed)
	c.latest = max(c.latest, renewed)
	if !keepsAllWrites {
		// A write from more than a lease duration ago can no longer start or extend a term.
		c.sent = slices.DeleteFunc(c.sent, func(w sentWrite) bool {
			return w.at != c.confirmed && now.Mono.Sub(w.at) > timing.Lease
		})
	}
	c.sent = append(c.sent, sentWrite{spec: r.Spec, at: now.Mono})
}

// unconfirmedFor returns the age of the oldest renewal that has not been seen stored, or 0.
func (c *claim) unconfirmedFor(now clock.Instant) time.Duration {
	if len(c.sent) < 2 {
		return 0
	}
	return now.Sub(c.sent[1].at)
}

func (c *claim) uniqueRenewalTime(wall time.Time) lease.Stamp {
	renewed := lease.StampOf(wall)
	if len(c.sent) > 0 {
		// A coarse or stopped clock must not repeat a time that a waiter has seen. But a clock
		// that was set far back is followed, because client-go notices only whole seconds.
		last := c.sent[len(c.sent)-1].spec.Renewed
		if renewed <= last && last.Time().Sub(wall) < time.Second {
			renewed = last + 1
		}
	}
	for slices.ContainsFunc(c.sent, func(w sentWrite) bool { return w.spec.Renewed == renewed }) {
		renewed++
	}
	return renewed
}

// update applies the latest Record to the claim. The claim is over if it has been released,
// or if someone else's write has defeated the acquisition.
func (c *claim) update(now clock.Instant, seen *Observation, timing lease.Timing) (over bool) {
	if c.state == taken {
		return false
	}
	if !seen.Record.Exists() {
		c.leaseDeleted(now, timing)
		return false
	}
	hasOurTerm := seen.Term.Nonce == c.term.Nonce
	if hasOurTerm && seen.Term.Released {
		return true
	}
	// A missing or malformed annotation is only edited metadata, unlike another term's nonce.
	hasOtherTerm := !hasOurTerm && seen.Term.Nonce != ""
	index := c.indexOf(seen.Record.Spec)
	switch {
	case index >= 0 && !hasOtherTerm:
		c.confirm(index, now, seen.Record.Version)
	case hasOurTerm && seen.TermIsCurrent && seen.Term.Guarded:
		c.state = guarded
	case hasOurTerm && c.wasTamperedWith(seen):
		c.state = disturbed
	case c.wasAcquired():
		c.state = taken
	default:
		// The acquiring write can still be stored for as long as the version is unchanged.
		return seen.Record.Version != c.first.Version
	}
	return false
}

// indexOf returns the position of a spec in c.sent, or -1.
func (c *claim) indexOf(spec lease.Spec) int {
	return slices.IndexFunc(c.sent, func(w sentWrite) bool { return w.spec == spec })
}

// leaseDeleted lets the next renewal put the Lease back, but only before the kill deadline.
// After that it may have been someone else's, and our release would free it under their job.
func (c *claim) leaseDeleted(now clock.Instant, timing lease.Timing) {
	if !c.wasAcquired() {
		return
	}
	if c.rollback.endsIfMissing || now >= c.deadlines(timing).killAt {
		c.state = taken
	}
}

// confirm handles seeing one of our writes stored, in a reply or anywhere else. The write
// counts from when it was sent, because a rival may have seen it at any time since.
func (c *claim) confirm(index int, now clock.Instant, version uint64) {
	c.confirmed = c.sent[index].at
	c.sent = c.sent[index:]
	if !c.wasAcquired() {
		c.state = held
		c.acquiredAt = now
		c.token = version
	}
}

// wasTamperedWith reports whether our spec has been blanked, or restored to an earlier write.
func (c *claim) wasTamperedWith(seen *Observation) bool {
	spec := seen.Record.Spec
	restored := seen.TermIsCurrent && c.earliest <= spec.Renewed && spec.Renewed <= c.latest
	return restored || seen.Term.Blanked(spec)
}
