package election

import (
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

// An Op is a kind of Request.
type Op uint8

// The kinds of Request. A Watch replaces the last one for its Lease, and a Read
// or Write replaces the last one of either kind. An Ask goes to a standby, and replaces nothing.
const (
	Read Op = iota
	Write
	Watch
	Unwatch
	Ask
)

// A Request is work for the driver. It answers each Read, Write and Ask by the
// Timeout, and reports each Watch's Records and its end.
type Request struct {
	Op Op
	// Index is the Lease's, as for a View.
	Index int
	// Record is what to write. For other requests only its Name is set.
	Record  lease.Record
	Timeout time.Duration
	// Peer and Question are set for an Ask.
	Peer     lease.Offer
	Question Question

	id         int
	purpose    purpose
	sentAt     clock.Instant
	sawVersion uint64
}

type purpose uint8

const (
	looking purpose = iota
	amending
	acquiring
	renewing
	releasing
	sweeping
)

func (r *Request) is(other Request) bool { return r != nil && r.id == other.id }

// RenewalSentAt reports whether a Request is a renewal, and when it was made.
func RenewalSentAt(r Request) (clock.Instant, bool) { return r.sentAt, r.purpose == renewing }

func (e *Election) request(t *tracker, op Op, why purpose, r lease.Record) {
	e.lastID++
	r.Name = t.name
	req := Request{
		Op: op, Index: t.index, Record: r, Timeout: t.pace.WaiterTimeout(),
		id: e.lastID, purpose: why, sentAt: e.now.Mono, sawVersion: t.seen.Record.Version,
	}
	if e.status.Phase == Leading || e.status.Phase == Lost {
		req.Timeout = t.pace.HolderTimeout(e.status.StopAt.Sub(e.now.Mono))
	}
	switch op { //nolint:exhaustive // An Ask is not made here.
	case Read, Write:
		t.pending = &req
	case Watch:
		t.watch, t.stream, t.watched, t.unreported = &req, opening, 0, unreported{}
	case Unwatch:
		t.watch = nil
	}
	e.requests = append(e.requests, req)
}

// mayWrite reports whether t is ready for a write. If it is behind, it reads first.
func (e *Election) mayWrite(t *tracker) bool {
	if t.pending != nil || !e.due(t.pace.SendAt) {
		return false
	}
	if t.knowledge != upToDate && e.due(t.pace.ReadAt) {
		e.request(t, Read, looking, lease.Record{})
	}
	return t.knowledge == upToDate
}

func (e *Election) keepWatching(t *tracker) {
	if t.watch != nil && t.stream == lagging || t.watch == nil && e.due(t.pace.WatchAt) {
		e.request(t, Watch, looking, lease.Record{})
	}
}

func (e *Election) stopWatching(t *tracker) {
	if t.watch != nil {
		e.request(t, Unwatch, looking, lease.Record{})
	}
}

// readIfSilent reads a Lease of which there has been no news for too long.
func (e *Election) readIfSilent(t *tracker, advice Advice) {
	silence := t.pace.Silence(t.watch != nil && !t.pace.Polling, advice.Eager, t.seen.ShortTenure())
	if e.now.Mono < t.seen.BackAt.Add(2*pacing.Reconnect) && t.seen.Tenure > 0 && t.watched < t.seen.Record.Version {
		silence = t.pace.Silence(false, true, 0) // A release is likely, and a server's watches come back later than its reads.
	}
	if advice.PollEvery > 0 {
		silence = min(advice.PollEvery, t.pace.Silence(true, false, t.seen.ShortTenure()))
	}
	if e.due(max(t.seenAt, t.seen.ConfirmedAt).Add(silence)) {
		e.request(t, Read, looking, lease.Record{})
	}
}

// LastRenewal describes the holder's last write, if there is a holder that may be renewing.
func (o *Observation) LastRenewal(now clock.Instant) (last pacing.Renewal, hasHolder bool) {
	last = pacing.Renewal{Record: o.Record, Tenure: o.ShortTenure(), Seen: now.Sub(o.ChangedAt), Changed: o.Renewed}
	return last, o.Record.Spec.Holder != "" && now < o.ExpiresAt() && (o.Term.Short == 0 || now < o.SilentFrom())
}

// mayAmend keeps a waiter's notes out of the way of a holder's renewals.
func (e *Election) mayAmend(t *tracker) bool {
	last, hasHolder := t.seen.LastRenewal(e.now.Mono)
	last.Watched = t.watchedChange
	return t.seen.Record.Exists() && e.due(t.pace.RetryAt) && (!hasHolder || t.pace.MayDisturb(last, e.now.Wall))
}

func (e *Election) amend(t *tracker, amend lease.Amendment) {
	next := lease.Editable(t.seen.Record)
	amend(next.Notes)
	if _, hasHolder := t.seen.LastRenewal(e.now.Mono); hasHolder {
		pacing.MarkDisturbed(next)
	}
	e.request(t, Write, amending, next)
}
