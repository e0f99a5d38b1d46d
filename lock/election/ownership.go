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
	// first is the acquiring write; term is its note.
	first lease.Record
	term  lease.TermNote
	// sent holds the last write known to have committed, and all later ones.
	sent []sentWrite
	// earliest and latest bound the renewal times of all writes, forgotten ones too.
	earliest, latest lease.Stamp
	// confirmed is when the last write known to have committed was sent.
	confirmed clock.Instant
	// gainedAt is when the acquisition was acknowledged, and token is its version.
	gainedAt clock.Instant
	token    uint64

	// peers has each standby that has an offer, or still counts. offers is the note that they were read from.
	peers  []*peer
	offers string
	// lists counts the writes that have listed the peers.
	lists uint64

	// release is nil while the Lease is wanted.
	release *release
}

type claimState uint8

const (
	// offered: the acquiring write may or may not commit.
	offered claimState = iota
	// refused: the only acquiring write got an error that almost always means that it did not.
	refused
	// held: the spec is one that we sent. Only in this state may a job run on.
	held
	// disturbed: the holder was blanked, or an old write of ours restored. It is still ours to renew and release.
	disturbed
	// guarded: our guard has renewed it, for a job that it could not kill. It is ours likewise.
	guarded
	// taken: the Lease is someone else's, and we write no more.
	taken
)

func (c *claim) acknowledged() bool { return c.state >= held }

type sentWrite struct {
	spec lease.Spec
	at   clock.Instant
}

// next returns the Record to write next, with our spec and our note in place.
func (c *claim) next(seen *Observation) lease.Record {
	if !c.acknowledged() {
		r := lease.Editable(c.first)
		r.Version, r.UID = seen.Record.Version, seen.Record.UID
		return r
	}
	r := lease.Editable(seen.Record)
	r.Spec = c.sent[0].spec
	if seen.Term.Nonce != c.term.Nonce {
		lease.WriteNote(r.Notes, lease.TermNoteName, c.term)
	}
	return r
}

// send gives r a renewal time that no other write of this claim has, so that it
// can be recognised, and remembers when it was sent.
func (c *claim) send(now lease.Now, r *lease.Record, timing lease.Timing) {
	// In a long outage any write may turn out to have landed, so none is forgotten. To keep
	// them few, the last is repeated. That counts from its first sending, and a fresh one follows.
	remembers := timing.RideOut > 0 && c.acknowledged()
	if remembers && len(c.sent) > 1 && now.Mono.Sub(c.sent[1].at) > timing.Lease {
		r.Spec = c.sent[len(c.sent)-1].spec
		return
	}
	stamp := lease.StampOf(now.Wall)
	// A wall clock that is coarse, or stands still, must not bring back a time that a waiter has seen.
	// One that is set far back is followed, since client-go notices only changes of whole seconds.
	if len(c.sent) > 0 {
		if last := c.sent[len(c.sent)-1].spec.Renewed; stamp <= last && last.Time().Sub(now.Wall) < time.Second {
			stamp = last + 1
		}
	}
	for slices.ContainsFunc(c.sent, func(w sentWrite) bool { return w.spec.Renewed == stamp }) {
		stamp++
	}
	if len(c.sent) == 0 {
		c.earliest = stamp
	}
	r.Spec.Renewed, c.earliest, c.latest = stamp, min(c.earliest, stamp), max(c.latest, stamp)
	if !remembers { // Older writes could not start or extend anything.
		c.sent = slices.DeleteFunc(c.sent, func(w sentWrite) bool { return w.at != c.confirmed && now.Mono.Sub(w.at) > timing.Lease })
	}
	c.sent = append(c.sent, sentWrite{r.Spec, now.Mono})
}

// update works out what the latest Record means for the claim, and reports
// whether the claim is over: released, or never acquired.
func (c *claim) update(now clock.Instant, seen *Observation, timing lease.Timing) (over bool) {
	r, noted := seen.Record, seen.Term.Nonce == c.term.Nonce
	if _, killAt, _ := c.deadlines(timing); !r.Exists() && c.acknowledged() && now >= killAt {
		c.state = taken // It may have been another's by then, and our release would free it under that job.
	}
	if c.state == taken || !r.Exists() {
		return false // After a deletion, the next write puts the Lease back.
	}
	if noted && seen.Term.Released {
		return true
	}
	// A note that was removed or spoilt is only edited metadata. Another's nonce is not.
	index := slices.IndexFunc(c.sent, func(w sentWrite) bool { return w.spec == r.Spec })
	if index >= 0 && (noted || seen.Term.Nonce == "") {
		// Seeing a write, in a reply or anywhere else, acknowledges it. It counts
		// from when it was sent, since a rival may have seen it from then on.
		c.confirmed = c.sent[index].at
		c.sent = c.sent[index:]
		if !c.acknowledged() {
			c.state, c.gainedAt, c.token = held, now, r.Version
		}
		return false
	}
	ours := noted && seen.Current
	switch {
	case ours && seen.Term.Guarded:
		c.state = guarded
	case noted && seen.Term.Blanked(r.Spec), ours && c.earliest <= r.Spec.Renewed && r.Spec.Renewed <= c.latest:
		c.state = disturbed
	case !c.acknowledged():
		return r.Version != c.first.Version
	default:
		c.state = taken
	}
	return false
}
