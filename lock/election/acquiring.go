package election

import (
	"strconv"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// acquire sends the acquiring write, or sends it again with a new renewal time. It is a
// compare-and-swap on the version that was seen free, so any renewal since then defeats it.
func (e *Election) acquire(t *tracker) {
	e.catchUp(t)
	if !t.readyToSend(e.now.Mono) {
		return
	}
	if t.claim == nil {
		t.claim = e.newClaim(t)
	}
	next := t.claim.nextWrite(&t.seen)
	t.claim.state = unconfirmed
	t.claim.first.Version = next.Version
	t.claim.stamp(e.now, &next, t.timing)
	t.takeoverVersion = next.Version
	e.write(t, toAcquire, next)
}

// newClaim prepares the acquiring write, which also closes the term of a holder that has died.
func (e *Election) newClaim(t *tracker) *claim {
	first := lease.Editable(t.seen.Record)
	lease.Close(first, lease.Abandoned, e.now.Wall, e.features.Closing)
	lease.PeersAnnotation.Delete(first.Annotations)
	t.pace.MarkHolderWrite(first)
	first.Spec = lease.Spec{
		Holder:      e.config.Identity,
		Seconds:     int32(t.timing.StatedAt(0).Lease / time.Second),
		Acquired:    lease.StampOf(e.now.Wall),
		Transitions: nextTransitions(first.Spec),
	}

	term := lease.NewTermInfo(e.newNonce(), first.Spec, e.config.About)
	term.SetRetryPeriod(t.timing)
	if t.timing.RideOut > 0 {
		term.RideOut(t.timing)
	}
	e.features.Acquiring(e.viewOf(t), &term, first.Annotations)
	lease.RaiseLongest(t.timing).Apply(first.Annotations)
	lease.TermAnnotation.Write(first.Annotations, term)
	rollback := rollbackState{endsIfMissing: e.mustNotRecreate()}
	return &claim{previous: t.seen.Record, first: first, term: term, rollback: rollback}
}

func (e *Election) newNonce() string {
	e.lastID++
	return e.config.ID + "." + strconv.Itoa(e.lastID)
}

func nextTransitions(old lease.Spec) int32 {
	if old == (lease.Spec{}) {
		return 0
	}
	return max(old.Transitions+1, 0) // The server refuses a count that has overflowed.
}

// holderHasExpired reports whether the Lease still names a holder that has stopped renewing.
func (t *tracker) holderHasExpired(now clock.Instant) bool {
	return t.seen.Record.Exists() && t.seen.Tenure > 0 && now >= t.seen.ExpiresAt()
}

// freeExpired releases a dead holder's Lease without acquiring it. Otherwise every new candidate
// would have to wait for it to expire again. Like an acquisition, it is a compare-and-swap on the
// version that was seen to expire.
func (e *Election) freeExpired(t *tracker) {
	next := lease.Editable(t.seen.Record)
	lease.CloseAndRelease(next, lease.Abandoned, e.now.Wall, e.features.Closing)
	lease.Vacate(&next, e.now.Wall)
	t.takeoverVersion = next.Version
	e.write(t, toFreeExpired, next)
}
