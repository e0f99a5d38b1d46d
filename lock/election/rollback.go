package election

import (
	"maps"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A restore or a failover of a database can take a Lease back to before its holder's last write.
// With [Config.PutsBack], the holder treats that like a deletion: it keeps its own Record, and its
// next renewal writes that over the old one. The renewal is a compare-and-swap, so it fails if a
// rival has acquired the Lease meanwhile. No deadline moves until it is confirmed.

// rollbackState is what a claim needs to recognize and undo a rollback.
type rollbackState struct {
	// allowed is set once a term has begun that may put its Lease back.
	allowed bool
	// endsIfMissing is set for a claim that may not even create its Lease again.
	endsIfMissing bool
	// lastStored is the version in which our spec was last seen stored.
	lastStored uint64
	// pending is set while the stored Record is an old one, and the Observation has ours instead.
	pending bool
}

// mayPutBack excludes a slot. A slot and its pool exclude each other by reading the other side
// after an acquisition, and a Lease that is put back would skip that read.
func (e *Election) mayPutBack() bool { return e.config.PutsBack && e.config.Requirement.pool == "" }

// mustNotRecreate is true of a slot on a store that goes back in time. Its Lease may be missing
// because a failover has lost it, along with the declaration that makes a plain run read it.
func (e *Election) mustNotRecreate() bool {
	return e.config.PutsBack && e.config.Requirement.pool != ""
}

// undoRollback returns the Record that the holder should see. That is the stored one, unless the
// Lease has been rolled back and may be put back. The last argument is the previous Record.
func (c *claim) undoRollback(now clock.Instant, timing lease.Timing, stored, last lease.Record) lease.Record {
	c.rollback.pending = false
	if !stored.Exists() {
		return stored
	}
	if c.indexOf(stored.Spec) >= 0 {
		c.rollback.lastStored = stored.Version
		return stored
	}
	// After the kill deadline, the Lease may have been someone else's.
	isOurs := c.rollback.allowed && c.state == held && now < c.deadlines(timing).killAt
	if !isOurs || stored.SlotCount() > 0 || last.SlotCount() > 0 {
		return stored
	}
	annotations, isRollback := c.annotationsToPutBack(stored, last)
	if !isRollback {
		return stored
	}
	c.rollback.pending = true
	last.Version = stored.Version
	last.Annotations = annotations
	return last
}

// annotationsToPutBack reports whether the stored Record is certainly an old one that nobody has
// acquired. Waiters and subcommands may have amended it since, and their changes are kept.
func (c *claim) annotationsToPutBack(stored, last lease.Record) (_ lease.Annotations, isRollback bool) {
	term, isCurrent := stored.Term()
	renewed := stored.Spec.Renewed
	switch {
	case stored.Version < c.rollback.lastStored: // Nobody has written since the rollback.
		return last.Annotations, true
	case isCurrent && term.Nonce == c.term.Nonce:
		isOurEarlierWrite := !term.Guarded && c.earliest <= renewed && renewed <= c.latest
		return stored.Annotations, isOurEarlierWrite
	case stored.Spec == c.previous.Spec:
		return c.repeatAcquisition(stored.Annotations), true
	default:
		return nil, false
	}
}

// repeatAcquisition makes the acquiring write's changes again, such as marking a key as started.
func (c *claim) repeatAcquisition(stored lease.Annotations) lease.Annotations {
	annotations := lease.Annotations{}
	maps.Copy(annotations, stored)
	for name, text := range c.first.Annotations {
		if text != c.previous.Annotations[name] {
			annotations[name] = text
		}
	}
	return annotations
}
