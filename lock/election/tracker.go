package election

import (
	"cmp"
	"errors"
	"maps"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/pacing"
)

// A tracker holds a candidate's state for one Lease. It puts in order the replies and
// reports, so that the Observation and the claim never go back to older news.
type tracker struct {
	// blocker is where a View points, so that making one allocates nothing.
	blocker View

	// candidate is the Election's ID.
	candidate string
	index     int
	name      string
	role      role
	timing    lease.Timing
	seen      Observation
	claim     *claim // Nil unless the Lease may be ours.
	pace      pacing.Pace

	knowledge knowledge
	// newest outlives a deletion, so that a late report cannot bring the Lease back.
	newest uint64
	seenAt clock.Instant
	// pending is the read or write under way, and watch is the watch. Either may be nil.
	pending, watch    *Request
	stream            stream
	readErr, writeErr error
	// outages has those of reads, and of writes.
	outages [Write + 1]pacing.Outage
	// watched is the newest version that the present watch has reported.
	watched    uint64
	unreported unreported
	// unwatchable is the last reason for polling.
	unwatchable error
	// watchedChange is set if a watch brought the last change of the spec as it happened.
	watchedChange bool
	// bidOn is the version against which the last acquisition was sent.
	bidOn uint64
	// withholds is set while the hooks advise against promises, and amends while they have something to write.
	withholds, amends bool
	// withdrawn is set once there is nothing more to do about this candidate's notes as a waiter.
	withdrawn bool

	// slotsMet is how many of its slots are tracked.
	slotsMet int
	// The rest is for a neighbour: the hooks' last Closure, why it cannot be swept, and since when its first read is denied.
	closure     Closure
	sweepErr    error
	deniedSince clock.Instant
}

// knowledge says whether the last Record is likely to be current, so that a write against it can succeed.
type knowledge uint8

const (
	_ knowledge = iota // Never read.
	// behind: the Lease may have changed unseen, so it is read before any write.
	behind
	upToDate
)

// stream is the state of a watch.
type stream uint8

const (
	// opening: its first report will be the present state, not a change.
	opening stream = iota
	flowing
	// lagging: a read has found news that it has not brought.
	lagging
)

func (t *tracker) trouble() error { return cmp.Or(t.readErr, t.writeErr) }

// see takes a Record that is at least as new as the last.
func (t *tracker) see(now clock.Instant, r lease.Record, watched bool) {
	before := t.seen
	if r.Version != before.Record.Version || r.Spec != before.Record.Spec {
		t.knowledge = upToDate
	}
	t.seen.Update(now, r, t.timing.Stated().Lease)
	t.seen.Standing.update(&t.seen, t.candidate)
	t.seenAt = now
	if r.Exists() {
		t.newest = r.Version
	}
	if t.seen.HandedAt != before.HandedAt {
		t.pace.ChangedHands()
	}
	if t.seen.ChangedAt != before.ChangedAt {
		t.writeErr, t.watchedChange = nil, watched // The spec has changed, so the server accepts writes again.
		t.outages[Write] = pacing.Outage{}
	}
	if t.claim != nil && t.claim.update(now, &t.seen, t.timing) {
		t.claim = nil
	}
}

func (t *tracker) fallBehind(now clock.Instant) {
	if t.knowledge == upToDate {
		t.knowledge, t.pace.ReadAt = behind, now
	}
}

// expects reports whether r is one more renewal by a live holder, and nothing was waiting for that.
func (t *tracker) expects(now clock.Instant, r lease.Record) bool {
	last := t.seen.Record
	last.Spec.Renewed = r.Spec.Renewed
	return t.seen.Renewed && now < t.seen.ChangedAt.Add(t.seen.ShortTenure()) && r.Spec == last.Spec && maps.Equal(r.Notes, last.Notes) &&
		t.claim == nil && !t.amends && t.knowledge == upToDate && t.trouble() == nil
}

// reported handles a watch's report, which may be late.
func (t *tracker) reported(now clock.Instant, r lease.Record) {
	watched := t.stream == flowing
	t.watched = max(t.watched, r.Version)
	t.pace.Polling = false
	if t.stream == opening {
		t.stream = flowing
	}
	switch {
	case !r.Exists():
		t.fallBehind(now) // A deletion has no version to tell old news from new.
		t.pace.ReadAt = now
	case r.Version > t.newest || r.Version == t.seen.Record.Version:
		t.see(now, r, watched)
	}
}

func (t *tracker) watchEnded(now clock.Instant, err error) {
	t.pace.WatchEnded(now, now.Sub(t.watch.sentAt), err)
	t.watch, t.unreported, t.pace.ReadAt = nil, unreported{}, min(t.pace.ReadAt, now)
	if lease.Incurable(err) {
		t.unwatchable = err
	}
}

// answered handles the reply to a read or a write. It returns a fault that no waiter should go on with.
func (t *tracker) answered(now clock.Instant, req Request, r lease.Record, err error) (fatal error) {
	t.pending = nil
	t.noteOutage(now, req, err)
	switch {
	case err == nil:
		t.succeeded(now, req, r)
		fatal = lease.CheckNotes(req.Record, r)
		if fatal != nil {
			// Writing them again at once would never end.
			t.writeErr, t.pace.SendAt = fatal, now.Add(t.timing.Retry)
		}
	case errors.Is(err, lease.ErrConflict):
		t.conflicted(now, req)
	default:
		t.failed(now, req, err)
	}
	if t.claim != nil && t.claim.state == refused && req.Op == Read {
		t.claim = nil // Nothing shows that it was written, so there is nothing to undo.
	}
	return fatal
}

func (t *tracker) noteOutage(now clock.Instant, req Request, err error) {
	if err != nil && !errors.Is(err, lease.ErrConflict) {
		t.outages[req.Op].Failed(req.sentAt)
	} else if t.outages[req.Op].Ended(now, t.timing) {
		t.seen.BackAt = now
	}
}

func (t *tracker) succeeded(now clock.Instant, req Request, r lease.Record) {
	t.readErr = nil
	if req.Op == Write {
		t.writeErr = nil
		t.pace.Wrote()
	} else if t.knowledge == upToDate && r.Version > t.newest {
		t.stream = lagging
	}
	t.pace.Answered(now.Sub(req.sentAt), t.trouble() == nil)
	// A reply is the truth at some moment after it was asked for. So it beats
	// what was seen before then even with a lower version, as after restoring etcd.
	if r.Version > t.newest || t.seen.Record.Version == req.sawVersion {
		t.knowledge = upToDate
		t.see(now, r, false)
	}
	t.seen.ConfirmedAt = req.sentAt
}

func (t *tracker) conflicted(now clock.Instant, req Request) {
	t.writeErr = nil
	t.pace.Answered(now.Sub(req.sentAt), false)
	waiting := req.purpose == acquiring || req.purpose == amending || req.purpose == sweeping
	if waiting {
		t.pace.LostRace(now)
	}
	if t.seen.Record.Version == req.Record.Version {
		t.knowledge = behind
		t.pace.FellBehind(now, waiting)
	}
}

func (t *tracker) failed(now clock.Instant, req Request, err error) {
	timedOut, c := now.Sub(req.sentAt) >= req.Timeout, t.claim
	switch holds := c != nil && c.acknowledged(); {
	case req.Op == Read:
		t.readErr = err
	case holds && timedOut && errors.Is(t.writeErr, lease.ErrRefused):
		// A holder's last tries are short, and say less about the cause.
	default:
		t.writeErr = err
	}
	if c != nil && c.acknowledged() {
		stopAt, _, _ := c.deadlines(t.timing)
		t.pace.HolderFailed(now, err, timedOut, stopAt.Sub(now))
		return
	} else if c != nil && req.purpose == acquiring && len(c.sent) == 1 && lease.Incurable(err) {
		c.state = refused
	}
	t.pace.WaiterFailed(now, err, timedOut)
	t.fallBehind(now)
}
