package election

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

// An Op is a kind of Request.
type Op uint8

// The kinds of Request. For each Lease, a Watch replaces the previous Watch, and a Read or Write
// replaces the previous Read or Write. An Ask goes to a standby, and replaces nothing.
const (
	Read Op = iota
	Write
	Watch
	Unwatch
	Ask
)

// A Request is work for the driver. The driver must answer each Read, Write and Ask within the
// Timeout, and must report each Watch's Records and its end.
type Request struct {
	Op Op
	// Index identifies the Lease, as in [Election.View].
	Index int
	// Record is what to write. For other requests, only its Name is set.
	Record  lease.Record
	Timeout time.Duration
	// Peer and Question are set for an Ask.
	Peer     lease.Offer
	Question Question

	id      int
	purpose purpose
	sentAt  clock.Instant
	// versionWhenSent is the latest version that had been seen at that time.
	versionWhenSent uint64
}

type purpose uint8

const (
	toObserve purpose = iota
	toAmend
	toAcquire
	toRenew
	toRelease
	toFreeExpired
)

// is reports whether r is the same request as other. r may be nil.
func (r *Request) is(other Request) bool { return r != nil && r.id == other.id }

// RenewalSentAt reports whether a Request is a renewal, and when it was made.
func RenewalSentAt(r Request) (sentAt clock.Instant, isRenewal bool) {
	return r.sentAt, r.purpose == toRenew
}

func (e *Election) read(t *tracker) { t.pending = e.send(t, Read, toObserve, lease.Record{}) }

func (e *Election) write(t *tracker, why purpose, r lease.Record) {
	t.pending = e.send(t, Write, why, r)
}

// send adds a request to those that the current Advance returns.
func (e *Election) send(t *tracker, op Op, why purpose, r lease.Record) *Request {
	e.lastID++
	r.Name = t.name
	req := Request{
		Op:              op,
		Index:           t.index,
		Record:          r,
		Timeout:         t.pace.WaiterTimeout(),
		id:              e.lastID,
		purpose:         why,
		sentAt:          e.now.Mono,
		versionWhenSent: t.seen.Record.Version,
	}
	if e.status.Phase == Leading || e.status.Phase == Lost {
		req.Timeout = t.pace.HolderTimeout(e.status.StopAt.Sub(e.now.Mono))
	}
	e.requests = append(e.requests, req)
	return &req
}

// readyToSend reports whether the Record is fresh, no request is in flight, and any delay after
// a failure is over. Call catchUp first, which works toward that state.
func (t *tracker) readyToSend(now clock.Instant) bool {
	return t.freshness == fresh && t.pending == nil && now >= t.pace.SendAt
}

// catchUp reads a Lease that is stale or has never been read, as soon as the pace allows.
func (e *Election) catchUp(t *tracker) {
	if t.pending != nil {
		return // The reply leads to another Advance.
	}
	if e.now.Mono < t.pace.SendAt {
		e.wakeBy(t.pace.SendAt)
		return
	}
	if t.freshness == fresh {
		return
	}
	if e.now.Mono < t.pace.ReadAt {
		e.wakeBy(t.pace.ReadAt)
		return
	}
	e.read(t)
}

// LastRenewal describes the holder's last write. hasHolder is false if nobody is likely to renew.
func (o *Observation) LastRenewal(now clock.Instant) (last pacing.Renewal, hasHolder bool) {
	last = pacing.Renewal{
		Record:          o.Record,
		Tenure:          o.ShortTenure(),
		Age:             now.Sub(o.ChangedAt),
		ReplacedAnother: o.SeenToChange,
	}
	isRidingOut := o.Term.Short != 0 && now >= o.SilentFrom()
	return last, o.Record.Spec.Holder != "" && now < o.ExpiresAt() && !isRidingOut
}

// mayAmend reports whether a waiter may write annotations now. It may not while it backs off
// after a lost race, or while the write could defeat the holder's next renewal.
func (t *tracker) mayAmend(now lease.Now) bool {
	if !t.seen.Record.Exists() || now.Mono < t.pace.RetryAt {
		return false
	}
	last, hasHolder := t.seen.LastRenewal(now.Mono)
	last.Watched = t.changeWasWatched
	return !hasHolder || t.pace.WaiterMayWrite(last, now.Wall)
}

// amend writes annotations as a waiter, and leaves the spec as it is.
func (e *Election) amend(t *tracker, change lease.Amendment) {
	next := lease.Editable(t.seen.Record)
	change(next.Annotations)
	if _, hasHolder := t.seen.LastRenewal(e.now.Mono); hasHolder {
		pacing.MarkWaiterWrite(next)
	}
	e.write(t, toAmend, next)
}
