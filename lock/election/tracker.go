package election

import (
	"cmp"
	"errors"
	"maps"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

// A tracker holds a candidate's state for one Lease. Replies and watch reports can arrive in any
// order, and the tracker sorts them so that the Observation never goes back to an older version.
type tracker struct {
	name string
	// index is the tracker's position in Election.leases.
	index int
	// candidate is the Election's ID.
	candidate string
	timing    lease.Timing
	pace      pacing.Pace

	seen Observation
	// claim is nil unless the Lease is ours, or may be.
	claim *claim
	// pause is the Lease's pause as of the current step of the Waiting phase.
	pause Pause

	freshness freshness
	// newest is the last version seen. It survives a deletion, so that a late report cannot undo that.
	newest uint64
	// seenAt is when the last Record arrived.
	seenAt clock.Instant
	// changeWasWatched is set if the watch reported the last change of the spec as it happened.
	changeWasWatched bool

	// pending is the read or write in flight, or nil. There is at most one for each Lease.
	pending  *Request
	readErr  error
	writeErr error
	// outages is indexed by Read and Write.
	outages [Write + 1]pacing.Outage

	watch        watchState
	pollingCause error

	// isIgnored is set while the candidate does not keep up with the Lease, because its state does not matter.
	isIgnored bool
	// takeoverVersion is the version against which we last tried to replace the holder.
	takeoverVersion uint64
	// hasAmendment is set while a feature has something to write as a waiter.
	hasAmendment bool
	// withdrawn is set once our annotations as a waiter are removed, or we have stopped trying.
	withdrawn bool
}

// freshness says whether the last Record is likely to be current, so that a write against it
// can succeed.
type freshness uint8

const (
	_ freshness = iota // Never read.
	// stale: the Lease may have changed unseen, so it must be read before any write.
	stale
	fresh
)

// requestErr returns why requests for this Lease are failing, or nil.
func (t *tracker) requestErr() error { return cmp.Or(t.readErr, t.writeErr) }

func (t *tracker) claimIs(state claimState) bool { return t.claim != nil && t.claim.state == state }

func (t *tracker) wasAcquired() bool { return t.claim != nil && t.claim.wasAcquired() }

func (t *tracker) isReleasing() bool { return t.claim != nil && t.claim.releasing }

func (t *tracker) isPending(why purpose) bool { return t.pending != nil && t.pending.purpose == why }

// observe accepts a Record that is at least as new as the last one.
func (t *tracker) observe(now clock.Instant, r lease.Record, watched bool) {
	before := t.seen
	if t.claim != nil {
		r = t.claim.undoRollback(now, t.timing, r, before.Record)
	}
	if r.Version != before.Record.Version || r.Spec != before.Record.Spec {
		t.freshness = fresh
	}
	t.seen.Update(now, r, t.timing.Stated().Lease)
	t.seen.PeerStatus.update(&t.seen, t.candidate)
	t.seenAt = now
	t.isIgnored = false
	if r.Exists() {
		t.newest = r.Version
	}
	if t.seen.HolderChangedAt != before.HolderChangedAt {
		t.holderChanged(now, &before, watched)
	}
	if t.seen.ChangedAt != before.ChangedAt {
		t.changeWasWatched = watched
		// Someone has changed the spec, so the server accepts writes.
		t.writeErr = nil
		t.outages[Write] = pacing.Outage{}
	}
	if t.claim == nil {
		return
	}
	over := t.claim.update(now, &t.seen, t.timing)
	if over {
		t.claim = nil
	}
}

func (t *tracker) holderChanged(now clock.Instant, before *Observation, watched bool) {
	t.pace.HolderChanged()
	if !watched {
		return // A read does not show when the change happened.
	}
	lasted := now.Sub(before.HolderChangedAt)
	if before.Record.Spec.Holder == "" {
		t.pace.SawIdleEnd(lasted)
	} else {
		t.pace.SawTermEnd(lasted)
	}
}

func (t *tracker) markStale(now clock.Instant) {
	if t.freshness == fresh {
		t.freshness = stale
		t.pace.ReadAt = now
	}
}

// isRoutineRenewal reports whether r is just another renewal by a live holder, and this
// candidate was not waiting for one.
func (t *tracker) isRoutineRenewal(now clock.Instant, r lease.Record) bool {
	if t.claim != nil || t.hasAmendment || t.freshness != fresh || t.requestErr() != nil {
		return false
	}
	holderWasLive := t.seen.SeenToChange && now < t.seen.ChangedAt.Add(t.seen.ShortTenure())
	expected := t.seen.Record.Spec
	expected.Renewed = r.Spec.Renewed
	return holderWasLive && r.Spec == expected && maps.Equal(r.Annotations, t.seen.Record.Annotations)
}

// answered handles the reply to a read or a write. It returns an error if waiting any longer
// is pointless.
func (t *tracker) answered(now clock.Instant, req Request, r lease.Record, err error) (fatal error) {
	t.pending = nil
	switch {
	case err == nil:
		t.endOutage(now, req.Op)
		t.succeeded(now, req, r)
		fatal = t.checkAnnotationsKept(now, req, r)
	case errors.Is(err, lease.ErrConflict):
		t.endOutage(now, req.Op)
		t.conflicted(now, req)
	default:
		t.outages[req.Op].Failed(req.sentAt)
		t.failed(now, req, err)
	}
	if req.Op == Read && t.claimIs(refused) {
		t.claim = nil // The read did not show the refused write, so there is nothing to undo.
	}
	return fatal
}

func (t *tracker) endOutage(now clock.Instant, op Op) {
	wasOutage := t.outages[op].End(now, t.timing)
	if wasOutage {
		t.seen.RecoveredAt = now
	}
}

func (t *tracker) succeeded(now clock.Instant, req Request, r lease.Record) {
	t.readErr = nil
	if req.Op == Write {
		t.writeErr = nil
		t.pace.Wrote()
	}
	if req.Op == Read && t.freshness == fresh && r.Version > t.newest {
		t.watch.stage = lagging
	}
	t.pace.Answered(now.Sub(req.sentAt))
	if t.requestErr() == nil {
		t.pace.Recovered()
	}
	// A reply was true at some moment after the request was sent. So it replaces whatever was seen
	// before then, even if its version is lower, as it is after a restore of etcd.
	nothingSeenSince := t.seen.Record.Version == req.versionWhenSent
	if r.Version > t.newest || nothingSeenSince {
		t.freshness = fresh
		t.observe(now, r, false)
	}
	t.seen.ConfirmedAt = req.sentAt
}

func (t *tracker) checkAnnotationsKept(now clock.Instant, req Request, stored lease.Record) error {
	err := lease.CheckAnnotationsKept(req.Record, stored)
	if err != nil {
		t.writeErr = err
		t.pace.SendAt = now.Add(t.timing.Retry) // Otherwise a holder would rewrite them in a busy loop.
	}
	return err
}

func (t *tracker) conflicted(now clock.Instant, req Request) {
	t.writeErr = nil
	t.pace.Answered(now.Sub(req.sentAt))
	isWaiter := req.purpose == toAcquire || req.purpose == toAmend || req.purpose == toFreeExpired
	if isWaiter {
		t.pace.LostRace(now)
	}
	winnerIsUnseen := t.seen.Record.Version == req.Record.Version
	if winnerIsUnseen {
		t.freshness = stale
		t.pace.FellBehind(now, isWaiter)
	}
}

func (t *tracker) failed(now clock.Instant, req Request, err error) {
	timedOut := now.Sub(req.sentAt) >= req.Timeout
	// A holder's last requests have short timeouts, which say less than an earlier refusal.
	keepEarlierErr := t.wasAcquired() && timedOut && errors.Is(t.writeErr, lease.ErrRefused)
	if req.Op == Read {
		t.readErr = err
	} else if !keepEarlierErr {
		t.writeErr = err
	}
	if t.wasAcquired() {
		left := t.claim.deadlines(t.timing).stopAt.Sub(now)
		t.pace.HolderFailed(now, err, timedOut, left)
		return
	}
	wasOnlyAcquiringWrite := t.claim != nil && req.purpose == toAcquire && len(t.claim.sent) == 1
	if wasOnlyAcquiringWrite && lease.Incurable(err) {
		t.claim.state = refused
	}
	t.pace.WaiterFailed(now, err, timedOut)
	t.markStale(now)
}
