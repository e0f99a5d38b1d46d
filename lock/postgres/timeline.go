package postgres

import (
	"sync"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A failover may lose the last writes, an acquisition among them. The job of that term is dead one duration
// after the promotion, unless its holder has written to the new primary. So no term begins, on any Lease,
// until the server's timeline is known to be that old.
//
// A process measures that age by its own clock, from when it first saw the timeline. It leaves what it
// knows in the table, and later processes count on from there. That is an age and not a verdict,
// because the Leases of one table differ in their durations.

// A timeline is PostgreSQL's number for the stretch between two promotions.
type timeline int64

// firstTimeline is that of a server that has never been promoted.
const firstTimeline timeline = 1

// A stamp says that a timeline has lasted at least so long. It is on the row with no name.
type stamp struct {
	timeline timeline
	age      time.Duration
}

// A history is what a process knows of failovers.
type history struct {
	// server is 0 until the first read. It was promoted no later than since.
	server     timeline
	since      clock.Instant
	failedOver bool
	stored     stamp
}

// learn takes a reply that has just arrived.
func (h *history) learn(now clock.Instant, server timeline, stored stamp) {
	if server != h.server {
		h.server, h.since, h.failedOver = server, now, h.server != 0 || server != firstTimeline
	}
	if h.stored = stored; stored.timeline == server {
		h.since = min(h.since, now.Add(-stored.age))
	}
}

// trustedFrom is when a lost term of the given duration is over.
func (h history) trustedFrom(duration time.Duration) clock.Instant {
	if !h.failedOver {
		return 0
	}
	return h.since.Add(duration)
}

// nextStamp is due when it spares a later process the wait for the given duration, and whenever the age has doubled.
func (h history) nextStamp(now clock.Instant, duration time.Duration) (next stamp, due bool) {
	if !h.failedOver {
		// After an upgrade or a restore the numbers start again, and the old stamp would vouch for a later failover.
		return stamp{timeline: h.server}, h.stored.timeline > h.server
	}
	next = stamp{h.server, now.Sub(h.since).Truncate(time.Second)}
	if h.stored.timeline != h.server {
		return next, true
	}
	return next, next.age > 2*h.stored.age || h.stored.age < duration && duration <= next.age
}

// knowledge is the history that the Stores of one session share.
type knowledge struct {
	mu      sync.Mutex
	history history
}

func (k *knowledge) learn(server timeline, stored stamp) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.history.learn(clock.Now(), server, stored)
}

func (k *knowledge) now() history {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.history
}

// takeStamp counts a stamp that is due as stored. If writing it fails, the next read says so.
func (k *knowledge) takeStamp(duration time.Duration) (next stamp, due bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if next, due = k.history.nextStamp(clock.Now(), duration); due {
		k.history.stored = next
	}
	return next, due
}

// original is what a Record was when it was read.
type original struct {
	acquired lease.Stamp
	nonce    string
	// stated is the longest duration that its holder or its last term has stated.
	stated time.Duration
}

func (original) StoredForm() {}

func originalOf(r lease.Record) original {
	term, _ := r.Term()
	o := original{r.Spec.Acquired, term.Nonce, lease.Tenure(r, term, 0)}
	if !term.Hold {
		o.stated = max(o.stated, time.Duration(term.Seconds)*time.Second)
	}
	return o
}

// beginsTerm is false for notes, renewals, releases, and a holder that puts its Lease back.
func beginsTerm(next lease.Record) bool {
	read, _ := next.Original.(original)
	term, current := next.Term()
	return current && term.Nonce != read.nonce && next.Spec.Acquired != read.acquired
}

// lostDuration is the best guess at that of a lost term: the true one was lost with it.
func (s *Store) lostDuration(r lease.Record) time.Duration {
	read, _ := r.Original.(original)
	return max(s.duration, read.stated)
}

// TrustedFrom is when a term may begin on a Lease. It does not block.
func (s *Store) TrustedFrom(r lease.Record) clock.Instant {
	return s.known.now().trustedFrom(s.lostDuration(r))
}
